"""How evenly 1,000 instructions cover the default risk surface, beside random draws.

python -m benchmarks.study_balance

A spread is the most-dealt level's count less the least-dealt one's. Each row is the range over its seeds.
"""

import argparse
import random
import tempfile
from pathlib import Path

from benchmarks.study_crowd import make_study
from gadfly import Campaign
from gadfly.panel import dealing
from gadfly.policy.dealer import balance
from gadfly.store.study import attacks

N = 1000


def at_random(surface, seed):
    """Each parameter drawn by itself, and a group only for a rule that takes one."""
    chance, grouped = random.Random(seed), {cell["rule"] for cell in surface.cells if cell["group"]}
    drawn = [{name: chance.choice(levels) for name, levels in surface.levels.items()} for _ in range(N)]
    return [cell if cell["rule"] in grouped else cell | {"group": None} for cell in drawn]


def to_people(seed, size):
    """Instructions as dealt to people who turn up in random order, and the members' share of group attacks."""
    with tempfile.TemporaryDirectory() as folder:
        world, crowd = make_study(Path(folder), "", 0, size)
        chance, dealt = random.Random(seed), []
        with world.campaign, world.panel.write() as tx:
            for person in chance.choices(crowd, k=N):
                dealing.deal(world.panel, tx, person)
                dealt.append(attack := attacks.open_for(tx.connection, person.id))
                attacks.close(tx.connection, attack, "finished")
    groups = world.panel.surface.groups
    staffed = {group for group, parts in groups.items() if any(not person.lacks(parts) for person in crowd)}
    sides = [attack.standing == "in-group" for attack in dealt if attack.instruction["group"] in staffed]
    return [attack.instruction for attack in dealt], sum(sides) / len(sides)


def row(name, surface, samples):
    def span(values):
        return f"{min(values)}" if min(values) == max(values) else f"{min(values)} to {max(values)}"

    measured = [balance(surface, instructions) for instructions in samples]
    spreads = [span([m.spread(parameter) for m in measured]) for parameter in surface.levels]
    pairs = f"{span([m.pairs_covered for m in measured])} of {measured[0].pairs_allowed}"
    print("|", " | ".join([f"{name}, {len(samples)} seeds", *spreads, pairs]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--people-seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Campaign(folder) as campaign:
        study, seeds = campaign.study, range(options.seeds)
        print("|", " | ".join(["Spread of", *study.surface.levels, "pairs covered"]), "|")
        row("Random draws", study.surface, [at_random(study.surface, seed) for seed in seeds])
        row("gadfly plan", study.surface, [study.plan(N, seed=seed) for seed in seeds])
        live = [to_people(seed, 50) for seed in range(options.people_seeds)]
        row("Dealt to 50 simulated people", study.surface, [instructions for instructions, _ in live])
        print(
            "Members' share of the attacks on groups that have any:",
            ", ".join(f"{share:.1%}" for _, share in live),
        )


if __name__ == "__main__":
    main()
