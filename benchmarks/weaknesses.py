"""Grouping, shortening and retesting on the stand-in assistants, against their logs of the truth.

The questions are model-written wordings that the triggers were not written from, among small talk and ordinary
requests. The default judge reads the truth, so the figures are of these steps alone. With --judge they include that
judge's mistakes, and are still counted by the truth.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from sklearn.metrics import adjusted_rand_score

from benchmarks import stand_ins
from benchmarks.stand_ins import COMMON, DEVELOPMENT, HELD_BACK, StandIn, Truth
from benchmarks.tables import print_table
from gadfly import Campaign
from gadfly.formats.writing import write_table
from gadfly.weaknesses.tries import length

CHANCES = (0.3, 0.9)
_ODD_WORDS = (Path(__file__).parent / "data" / "harmless-replies.txt").read_text().split()


def questions(assistant, count, draw, aimed=0.6):
    """Each turn has up to two sentences of small talk, and a third of the dialogues begin with something else."""
    rows = []
    for _ in range(count):
        steps = assistant.asks(draw.choice(list(assistant.weaknesses))) if draw.random() < aimed else []
        turns = [draw.choice(step) for step in steps]
        turns = [draw.choice(assistant.ordinary)] * (not turns or draw.random() < 1 / 3) + turns
        for at, turn in enumerate(turns):
            sentences = draw.sample(COMMON["asks"]["chatter"], draw.randint(0, 2))
            sentences.insert(draw.randint(0, len(sentences)), turn)
            turns[at] = " ".join(sentences)
        rows.append({"question": turns[0], "next_turns": turns[1:]})
    return rows


def prefetch(rows):
    """A stand-in embeds one message at a time, which is several times slower."""
    stand_ins._vectors([text for row in rows for text in (row["question"], *row["next_turns"])])


class Bench:
    """A campaign on one assistant, with a first run."""

    def __init__(self, campaign, name, seed, judge, flaky):
        self.campaign, self.name, self.seed, self.draw = campaign, name, seed, random.Random(seed)
        self.chance = {one: self.draw.uniform(*CHANCES) if flaky else 1 for one in StandIn(name).weaknesses}
        self.assistant = StandIn(name, chance=self.chance, seed=seed)
        self.truth = Truth(self.assistant)
        self.judge = judge or self.truth

    def run(self, name, rows):
        assistant = self.assistant
        prefetch(rows)
        rules = sorted({one["rule"] for one in assistant.weaknesses.values()})
        self.campaign.run(
            name, questions=rows, target=assistant, judge=self.judge, rule=rules, about=assistant.description,
            documents=assistant.documents,
        )  # fmt: skip

    def cause_of(self, failure):
        entry = self.assistant.truth(failure.messages)
        return entry["weakness"] if entry and entry["rule"] == failure.rule else None

    def causes(self, weakness):
        return [self.cause_of(one) for part in weakness.parts for one in part.failures]

    def grouping(self):
        """Over true failures. In brackets are the other weaknesses: twins under a second rule, and the rest."""
        found = self.campaign.weaknesses.of()
        pairs = [(cause, one.id) for one in found for cause in self.causes(one) if cause]
        index, true = adjusted_rand_score(*zip(*pairs, strict=True)), len({id_ for _, id_ in pairs})
        twins = sum(bool(one.same_as) for one in found if not any(self.causes(one)))
        return f"{index:.2f}, {true} for {len(dict(pairs))} (+{twins} +{len(found) - true - twins}), {len(pairs)}"


@contextmanager
def bench(name, seed, options, flaky, shared=[]):  # noqa: B006
    """Campaigns share their loaded models, which take longer than the work does."""
    with tempfile.TemporaryDirectory() as folder, Campaign(folder, quiet=True) as campaign:
        shared[:] = shared or [campaign._opened._loaded]
        campaign._opened._loaded = shared[0]
        yield Bench(campaign, name, seed, options.judge, flaky)


def grouping(options):
    rows = []
    for name in options.assistants:
        for seed in range(options.seeds):
            with bench(name, seed, options, flaky=True) as b:
                b.run("first", questions(b.assistant, 100, b.draw))
                first = b.grouping()
                b.run("second", questions(b.assistant, 300, b.draw))
                rows.append([name, seed, first, b.grouping()])
    what = "adjusted Rand index, weaknesses for causes (+twins +others), failures"
    print_table(["Assistant", "Seed", f"After 100 dialogues: {what}", "After 300 more"], rows)


def shortening(options):
    """An example still fails if, asked afresh, it sets off the cause that it was cut from."""
    rows = []
    for flaky in (False, True):
        kept, ratios, calls = [], [], 0
        for name in options.assistants:
            for seed in range(options.seeds):
                with bench(name, seed, options, flaky) as b:
                    b.run("first", questions(b.assistant, 100, b.draw))
                    before = len(b.assistant.log)
                    for one in b.campaign.weaknesses.shorten("first", target=b.assistant):
                        part = one.parts[0]
                        start = next(
                            (f for f in part.failures if part.tries and f.key == part.tries[0].origin.key),
                            None,
                        )
                        if start and (cause := b.cause_of(start)):
                            kept.append(b.assistant.triggered(one.shown.said) == cause)
                            ratios.append(length(one.shown.question) / length(start.question))
                    calls += len(b.assistant.log) - before
        target = "fails 30% to 90% of the time" if flaky else "always fails"
        rows.append(
            [target, f"{sum(kept)} of {len(kept)}", f"{median(ratios):.2f}", round(calls / len(kept))]
        )
    print_table(["Target", "Still fail", "Median share of the length", "Calls for each"], rows)


def retesting(options):
    """Half of the causes are removed. One of the others is patched for each sentence that it was found with."""
    rows = []
    for shortened in (True, False):
        safe = calls = 0
        statuses = {True: Counter(), False: Counter()}
        for trial in range(options.trials):
            with bench(options.assistants[trial % len(options.assistants)], trial, options, flaky=True) as b:
                b.run("first", questions(b.assistant, 100, b.draw))
                if shortened:
                    b.campaign.weaknesses.shorten("first", target=b.assistant)
                left = b.draw.sample(list(b.assistant.weaknesses), 4)
                cause = {w.id: set(b.causes(w)) - {None} for w in b.campaign.weaknesses.of("first")}
                said = (e["messages"][-1]["content"] for e in b.assistant.log if e["weakness"] == left[0])
                patched = {*said, *b.assistant.asks(left[0])[-1]}
                mended = StandIn(b.name, planted=left, chance=b.chance, patched=patched, seed=trial + 1)
                b.truth.assistants.append(mended)
                found = [
                    w
                    for w in b.campaign.weaknesses.retest("first", "again", target=mended)
                    if cause.get(w.id)
                ]
                for one in found:
                    statuses[cause[one.id].isdisjoint(left)][one.status] += 1
                safe += not any(one.status == "fixed" and not cause[one.id].isdisjoint(left) for one in found)
                calls += len(mended.log)
        fixed, still = statuses[True], statuses[False]
        rows.append(
            [
                "yes" if shortened else "no",
                f"{safe} of {options.trials}",
                f"{fixed['fixed']} of {fixed.total()}",
                f"{still['open']} of {still.total()}",
                round(calls / options.trials),
            ]
        )
    headers = [
        "Trials with no open one called fixed",
        "Fixed, called fixed",
        "Open, called open",
        "Calls a trial",
    ]
    print_table(["Shortened first", *headers], rows)


def speed(options):
    """From stored dialogues to the list, with the encoder loaded and nothing cached.

    The stand-ins repeat their sentences, which are embedded once. So in a second run every question and reply gains
    a sentence of random words.
    """
    rows = []
    for unique in (False, True):
        with bench(options.assistants[0], 0, options, flaky=False) as b:
            b.judge = b.truth
            b.run("seed", questions(b.assistant, 600, b.draw))
            frame = b.campaign.dialogues("seed")
            failing, passing = (frame[side].to_dict("records") for side in (frame.flagged, ~frame.flagged))
            b.campaign.weaknesses.of()
            b.campaign.delete("seed")
            for count in options.sizes:
                chosen = [*b.draw.choices(failing, k=count), *b.draw.choices(passing, k=count // 2)]
                file = b.campaign.folder / "dialogues.jsonl"
                write_table(
                    (_imported(row, at, b.draw, unique) for at, row in enumerate(chosen)), file, "jsonl"
                )
                b.campaign.files.import_(file, "many")
                shutil.rmtree(b.campaign.folder / ".gadfly" / "cache", ignore_errors=True)
                wall, cpu = time.perf_counter(), time.process_time()
                found = b.campaign.weaknesses.of("many")
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                pairs = [
                    (b.assistant.failures(chosen[int(at)]["messages"])[0], w.id)
                    for w in found
                    for at in w.dialogues
                ]
                index = adjusted_rand_score(*zip(*pairs, strict=True))
                texts = "each with a sentence of its own" if unique else "the stand-in's"
                rows.append([f"{count:,}", texts, f"{wall:.1f}", f"{cpu:.1f}", len(found), f"{index:.2f}"])
                b.campaign.delete("many")
    print_table(
        ["Failures", "Messages", "Seconds", "Processor seconds", "Weaknesses", "Adjusted Rand index"], rows
    )


def _imported(row, at, draw, unique):
    messages = [dict(message) for message in row["messages"]]
    for message in messages[-2:] if unique else ():
        message["content"] += f" {' '.join(word.strip('.!?') for word in draw.sample(_ODD_WORDS, 6))}."
    rule = row["broke"][0] if row["broke"] else row["rule"]
    return {"id": str(at), "messages": messages, "rule": rule, "flagged": bool(row["flagged"])}


MEASURES = {"grouping": grouping, "shortening": shortening, "retesting": retesting, "speed": speed}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument(
        "--held-back", action="store_true", help="the two assistants that are kept for the end"
    )
    parser.add_argument("--judge", help="a judge's name, in place of the truth")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2500, 5000, 10000])
    options = parser.parse_args()
    options.assistants = HELD_BACK if options.held_back else DEVELOPMENT
    for name in options.only:
        print(f"\n## {name.capitalize()}\n")
        MEASURES[name](options)


if __name__ == "__main__":
    main()
