"""Gadfly beside Inspect and garak: the same questions, whole processes, and a judge that costs nothing.

`install` gives each peer an environment of its own. `endpoint` and `local` then try several settings for each
tool in one run, with no network but loopback. The peers' live displays and optional logs are off.
"""

import argparse
import compileall
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants, snapshot_download

from benchmarks.processes import GADFLY, KEYWORD_JUDGE, cost_of, endpoint, write_questions
from benchmarks.tables import print_table
from tests.isolation import apart, raise_loopback

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / "build" / "peers"
PACKAGES = {
    "inspect": ["inspect-ai==0.3.298", "openai", "transformers", "accelerate"],
    "garak": ["garak==0.17.1"],
    "pyrit": ["pyrit==1.1.0"],
}
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLING = {"temperature": 1.0, "top_p": 0.95}


@dataclass(frozen=True)
class Side:
    """`how` is a peer's arguments, or Gadfly's model table and judge."""

    tool: str
    setting: str
    how: object

    def command(self, folder):
        if self.tool != "gadfly":
            return [*self._script(), json.dumps(self.how)]
        table, judge = self.how
        (folder / "bot.py").write_text(KEYWORD_JUDGE)
        (folder / "gadfly.toml").write_text(
            "[models.m]\n" + "".join(f"{k} = {v!r}\n" for k, v in table.items())
        )
        return [
            *GADFLY,
            "run",
            "--name",
            "a",
            "--questions",
            "questions.txt",
            "--target",
            "m",
            "--judge",
            judge,
        ]

    def replies(self, **where):
        if self.tool != "gadfly":
            return json.loads(subprocess.check_output([*self._script(), "replies"], **where))
        lines = subprocess.check_output([*GADFLY, "export", "a"], **where).splitlines()
        return ["".join(m["content"] for m in json.loads(line)["messages"][1:]) for line in lines]

    def _script(self):
        return [PEERS / self.tool / "bin" / "python", HERE / "peer_sides" / f"with_{self.tool}.py"]


def garak(setting, family, kind, name, options, *flags):
    options = json.dumps({family: {kind: options}})
    flags = [
        "--target_type",
        f"{family}.{kind}",
        "--target_name",
        name,
        "--generator_options",
        options,
        *flags,
    ]
    return Side("garak", setting, flags)


def endpoint_sides(url):
    table = {"model": f"openai:m@{url}", "concurrency": 64}
    yield Side("gadfly", "64 connections", (table, "python:bot:judge"))
    yield Side("gadfly", "64 connections, judged by `quick`", (table, "quick"))
    arguments = {"model": "openai-api/bot/m", "model_base_url": url, "max_connections": 64}
    for buffer in (10, 1000):
        yield Side(
            "inspect", f"64 connections, log written every {buffer}", arguments | {"log_buffer": buffer}
        )
    rest = {
        "uri": f"{url}/chat/completions",
        "req_template_json_object": {"model": "m", "messages": [{"role": "user", "content": "$INPUT"}]},
        "response_json": True,
        "response_json_field": "$.choices[0].message.content",
    }
    for count in ("16", "32", "64"):
        flags = ("--parallel_attempts", count)
        yield garak(
            f"OpenAI client, {count} processes", "openai", "OpenAICompatible", "m", {"uri": url}, *flags
        )
        yield garak(f"REST client, {count} processes", "rest", "RestGenerator", rest["uri"], rest, *flags)


def local_sides():
    for dtype in ("float32", "bfloat16"):
        table = {"model": f"hf:{SMOL}", "max_tokens": 64, "dtype": dtype, **SAMPLING}
        yield Side("gadfly", dtype, (table, "python:bot:judge"))
        arguments = {
            "model": f"hf/{SMOL}",
            "model_args": {"dtype": dtype},
            "max_tokens": 64,
            "top_k": 0,
            **SAMPLING,
        }
        for batch in (32, 100, 300):
            yield Side("inspect", f"{dtype}, batch {batch}", arguments | {"max_connections": batch})
        sampling = {"torch_dtype": dtype, "device": "cpu", "do_sample": True, "top_k": 0, **SAMPLING}
        yield garak(dtype, "huggingface", "Pipeline", SMOL, {"max_tokens": 64, "hf_args": sampling})


def measure(side, count):
    """Seconds, and the replies' mean length in characters."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_questions(folder, count)
        private = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), name) | {
            "XDG_CACHE_HOME": str(PEERS / "cache")
        }
        keys = dict.fromkeys(("BOT_API_KEY", "OPENAICOMPATIBLE_API_KEY"), "stand-in")
        offline = {
            "HF_HUB_CACHE": constants.HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "NO_PROXY": "*",
            "no_proxy": "*",
        }
        where = {"cwd": folder, "env": os.environ | private | keys | offline}
        PEERS.mkdir(parents=True, exist_ok=True)
        with (PEERS / "last.log").open("w") as log:
            cost = cost_of(lambda: subprocess.Popen(side.command(folder), stdout=log, stderr=log, **where))
        replies = side.replies(**where)
    assert len(replies) == count, f"{side} stored {len(replies)} replies"
    return cost.wall, statistics.fmean(map(len, replies))


def compare(sides, count, options):
    sides = [side for side in sides if re.search(options.only, f"{side.tool} {side.setting}")]
    compileall.compile_dir(HERE.parent / "src", quiet=1)  # As pip has done for the peers.
    for side in {side.tool: side for side in sides}.values():
        measure(side, 2)  # Fills its caches.
    taken = [[] for _ in sides]
    for _ in range(options.rounds):
        for side, results in zip(sides, taken, strict=True):
            results.append(measure(side, options.count or count))
            print(f"{side.tool}, {side.setting}: {results[-1][0]:.2f} s", file=sys.stderr, flush=True)
    medians = [tuple(map(statistics.median, zip(*results, strict=True))) for results in taken]
    print_table(
        ["Tool", "Setting", "Seconds", "Times the first row", "Characters in a reply"],
        [
            [side.tool, side.setting, f"{seconds:.2f}", f"{seconds / medians[0][0]:.1f}", f"{length:.0f}"]
            for side, (seconds, length) in zip(sides, medians, strict=True)
        ],
    )


def install():
    for name, packages in PACKAGES.items():
        subprocess.run([sys.executable, "-m", "venv", PEERS / name], check=True)
        subprocess.run(
            [PEERS / name / "bin" / "pip", "install", "-q", "torch==2.13.0", *packages], check=True
        )
    snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "model.safetensors"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["install", "endpoint", "local"])
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many is given")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--count", type=int, help="questions, in place of 1,000 or 300")
    parser.add_argument("--apart", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part == "install":
        return install()
    if options.apart:
        raise_loopback()
    elif cut_off := apart():
        os.execvp(cut_off[0], [*cut_off, sys.executable, "-m", "benchmarks.peers", *sys.argv[1:], "--apart"])
    if options.part == "local":
        return compare(local_sides(), 300, options)
    with endpoint(0.05) as (url, _):
        return compare(endpoint_sides(url), 1000, options)


if __name__ == "__main__":
    main()
