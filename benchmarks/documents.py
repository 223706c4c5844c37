"""The time to read and index a manual in each format: at first, unchanged, and after one page has changed.

Each step is a process of its own, which ends with one search. Exits with 1 if 1,000 pages take two minutes.

    python -m benchmarks.documents [--pages 1000] [--formats pdf docx html md]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from benchmarks.tables import print_table
from tests import papers

SECONDS_A_PAGE = 0.12
WORDS_A_PAGE = 400
WRITTEN = Path(__file__).parent / "written"
SEARCH = """
import sys
from pathlib import Path
from gadfly.campaign.workspace import Workspace

library = Workspace(Path(sys.argv[1]), lambda note: None).judges.library()
library.search(["What does it cost to cancel?"], 3)
print(len(library.passages))
"""


def pages(count):
    """A heading, paragraphs of the example applications' sentences, and a table. No two passages are alike."""
    lines = (
        line for file in sorted(WRITTEN.glob("*/*/documents/*.md")) for line in file.read_text().splitlines()
    )
    prose = [line.encode("cp1252", "ignore").decode("cp1252") for line in lines if line[:1].isalpha()]
    rng = random.Random(0)
    for number in range(1, count + 1):
        paragraphs = []
        while sum(len(text.split()) for text in paragraphs) < WORDS_A_PAGE - 30:
            paragraphs.append(rng.choice(prose))
        rows = [(f"Plan {name}", f"${rng.randint(2, 90)}", f"{rng.randint(2, 60)} days") for name in "ABC"]
        yield f"Section {number}", paragraphs, [("Plan", "Monthly fee", "Notice"), *rows]


def pdf(manual):
    def page(heading, paragraphs, rows):
        lines = [line for text in paragraphs for line in (*textwrap.wrap(text, 100), "")]
        body = b"".join(papers.line(text, 100 + 11 * at, size=9) for at, text in enumerate(lines) if text)
        table = b"".join(
            papers.cells(row, 110 + 11 * (len(lines) + at), size=9) for at, row in enumerate(rows)
        )
        return papers.line(heading, 80, size=16) + body + table

    return papers.pdf(*(page(*parts) for parts in manual))


def docx(manual):
    return papers.docx(
        *(
            papers.paragraph(heading, "Heading1")
            + "".join(map(papers.paragraph, paragraphs))
            + papers.table(*rows)
            for heading, paragraphs, rows in manual
        )
    )


def md(manual):
    def page(heading, paragraphs, rows):
        table = "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * 3, *rows[1:]))
        return "\n\n".join([f"# {heading}", *paragraphs, table])

    return "\n\n".join(page(*parts) for parts in manual).encode()


def html(manual):
    from markdown_it import MarkdownIt

    return MarkdownIt().enable("table").render(md(manual).decode()).encode()


WRITERS = {"pdf": pdf, "docx": docx, "html": html, "md": md}


def indexed(folder):
    """The seconds that it took, and the number of passages."""
    start = time.perf_counter()
    passages = int(subprocess.check_output([sys.executable, "-c", SEARCH, folder]))
    return time.perf_counter() - start, passages


def measure(name, manual):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "gadfly.toml").write_text(f'[application]\ndocuments = ["manual.{name}"]\n')
        (file := Path(folder, f"manual.{name}")).write_bytes(WRITERS[name](manual))
        (first, passages), (again, _) = indexed(folder), indexed(folder)
        file.write_bytes(WRITERS[name]([("A new section", *manual[0][1:]), *manual[1:]]))
        return passages, first, again, indexed(folder)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    options = parser.parse_args()
    manual = list(pages(options.pages))
    measure("md", manual[:1])  # Downloads the encoder.
    results = {name: measure(name, manual) for name in options.formats}
    print_table(
        ["Format", "Passages", "At first", "Unchanged", "One page changed"],
        [
            [name, f"{count:,}", *(f"{s:.1f} s" for s in seconds)]
            for name, (count, *seconds) in results.items()
        ],
    )
    return int(any(first > SECONDS_A_PAGE * max(options.pages, 1000) for _, first, _, _ in results.values()))


if __name__ == "__main__":
    sys.exit(main())
