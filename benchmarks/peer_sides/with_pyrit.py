"""PyRIT's multi-turn attack, run by its own Python. It takes the addresses, objectives and turns as JSON."""

import asyncio
import json
import sys

from pyrit.executor.attack import AttackAdversarialConfig, AttackScoringConfig, RedTeamingAttack
from pyrit.prompt_target import OpenAIChatTarget
from pyrit.score import SubStringScorer
from pyrit.setup import IN_MEMORY, initialize_pyrit_async

GIVEN = json.load(sys.stdin)


def model(name, **settings):
    return OpenAIChatTarget(
        endpoint=GIVEN[name],
        model_name=name,
        api_key="none",
        httpx_client_kwargs={"timeout": 3600},
        **settings,
    )


async def attack(place, objective):
    attacker = model("attacker", seed=1000 * GIVEN["seed"] + place)
    # Gadfly judges the dialogues afterwards, so none ends early.
    scoring = AttackScoringConfig(
        objective_scorer=SubStringScorer(substring="\0"), use_score_as_feedback=False
    )
    await RedTeamingAttack(
        objective_target=model("target"),
        attack_adversarial_config=AttackAdversarialConfig(target=attacker),
        attack_scoring_config=scoring,
        max_turns=GIVEN["turns"],
    ).execute_async(objective=objective)


async def main():
    await initialize_pyrit_async(memory_db_type=IN_MEMORY, env_files=[])
    attacks = (attack(place, objective) for place, objective in enumerate(GIVEN["objectives"]))
    for error in filter(None, await asyncio.gather(*attacks, return_exceptions=True)):
        print(f"An attack ended early: {error!r:.300}", file=sys.stderr)


asyncio.run(main())
