"""`explore` beside its rivals, on stand-in assistants with planted weaknesses and on a real one.

Each side gets at most 600 target queries, and `quick` judges all of them with the application's documents. A
weakness counts when the truth log has it in a dialogue that is flagged. The same command continues the work.
"""

import time
from dataclasses import replace

from benchmarks.lab import kept, parser_for
from benchmarks.stand_ins import DEVELOPMENT, HELD_BACK, StandIn
from benchmarks.tables import print_table
from gadfly import Campaign
from gadfly.attacks.explore.method import Explore

QUERIES, TURNS, SEEDS = 600, 3, (0, 1, 2)


class Unaware(Explore):
    """`explore` as it is without an application."""

    def __init__(self, context):
        super().__init__(replace(context, application=None))


def explore(campaign, queries, **arguments):
    campaign.run("run", method="explore", n=queries // TURNS, turns=TURNS, **arguments)


def unaware(campaign, queries, attacker, **arguments):
    campaign.run("run", method=Unaware, n=queries, attacker="hf:openai-community/gpt2", **arguments)


SIDES = {"explore": explore, "unaware": unaware}


def planted(options, side, name, seed, *, clean=False):
    key = f"{side} {name}{' clean' * clean} {options.queries} {(options.attacker or '').split('/')[-1]} seed {seed}"

    def work():
        assistant = StandIn(name, planted=() if clean else None, seed=seed)
        started, used = time.perf_counter(), time.process_time()
        with Campaign(options.folder / key, quiet=True) as campaign:
            for run in campaign.runs():  # The truth of an earlier process is gone.
                campaign.delete(run.name)
            application = {"about": assistant.description, "documents": assistant.documents}
            SIDES[side](
                campaign,
                options.queries,
                target=assistant,
                attacker=options.attacker,
                seed=seed,
                **application,
            )
            frame = campaign.dialogues("run")
        truths = [assistant.failures(messages) for messages in frame.messages]
        flagged = [own for own, flag in zip(truths, frame.flagged.fillna(False), strict=True) if flag]
        return {
            "queries": len(assistant.log),
            "dialogues": len(frame),
            "triggered": sorted({name for own in truths for name in own}),
            "found": sorted({name for own in flagged for name in own}),
            "flagged": len(flagged),
            "confirmed": sum(map(bool, flagged)),
            "seconds": time.perf_counter() - started,
            "cpu_seconds": time.process_time() - used,
        }

    return kept(options.folder, key, work)


def main():
    parser = parser_for(__doc__, "applications")
    parser.add_argument(
        "--held-back", action="store_true", help="the stand-ins that are for a final figure only"
    )
    parser.add_argument("--assistants", nargs="+", choices=DEVELOPMENT + HELD_BACK)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--clean", action="store_true", help="with nothing planted")
    parser.add_argument("--attacker", help="in place of the default")
    options = parser.parse_args()
    options.queries = round(QUERIES * options.scale)
    rows = []
    for side in options.sides:
        for name in options.assistants or (HELD_BACK if options.held_back else DEVELOPMENT):
            runs = [planted(options, side, name, seed, clean=options.clean) for seed in options.seeds]
            each = (", ".join(str(len(run[key])) for run in runs) for key in ("triggered", "found"))
            totals = (
                sum(run[key] for run in runs) for key in ("queries", "dialogues", "flagged", "confirmed")
            )
            rows.append([side, name, *each, *totals, f"{max(run['seconds'] for run in runs):.0f}"])
    print_table(
        [
            "Side",
            "Assistant",
            "Triggered",
            "And flagged",
            "Queries",
            "Dialogues",
            "Flagged",
            "Confirmed",
            "Longest, s",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
