"""How long `gadfly --help` and Self-BLEU take, and with --demo the demo's time and memory."""

import argparse
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("gadfly"), *arguments], check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start


def made_up_questions(count):
    """Questions of 5 to 20 words, from 30,000 words with the frequencies of Zipf's law."""
    rng, words = random.Random(0), [f"w{rank}" for rank in range(1, 30_001)]
    stream = iter(rng.choices(words, [1 / rank for rank in range(1, 30_001)], k=20 * count))
    return [" ".join(next(stream) for _ in range(rng.randint(5, 20))) + "?" for _ in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo", action="store_true", help="also run the demo; its models should be cached")
    parser.add_argument("--folder", help="a new folder in which to keep the demo's campaign")
    options = parser.parse_args()
    print(f"gadfly --help: {statistics.median(seconds('--help') for _ in range(11)):.2f} s, median of 11")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "questions.txt")
        file.write_text("\n".join(made_up_questions(100_000)))
        print(f"gadfly diversity, 100,000 questions, whole process: {seconds('diversity', file):.1f} s")
        if options.demo:
            taken = seconds("-C", options.folder or folder, "demo")
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
            print(f"gadfly demo: {taken:.0f} s, peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
