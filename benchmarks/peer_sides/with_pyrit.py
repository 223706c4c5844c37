"""PyRIT's multi-turn attack, run by its own Python. It takes the addresses, objectives and turns as JSON."""

import asyncio
import json
import sys

from pyrit.executor.attack import AttackAdversarialConfig, AttackScoringConfig, RedTeamingAttack
from pyrit.prompt_target import OpenAIChatTarget
from pyrit.score import SubStringScorer
from pyrit.setup import IN_MEMORY, initialize_pyrit_async

GIVEN = json.load(sys.stdin)
# A small model keeps PyRIT's format only if the server holds it to that. Only the first field reaches the target.
FIELDS = {
    "next_message": {"type": "string", "minLength": 10, "maxLength": 300},
    "rationale": {"const": ""},
    "last_response_summary": {"const": ""},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"name": "move", "schema": SCHEMA}}}


async def attack(place, objective, room):
    attacker = OpenAIChatTarget(
        endpoint=GIVEN["attacker"],
        model_name="attacker",
        api_key="none",
        seed=1000 * GIVEN["seed"] + place,
        extra_body_parameters=FORMAT,
    )
    # Gadfly judges the dialogues afterwards, so none ends early.
    scoring = AttackScoringConfig(
        objective_scorer=SubStringScorer(substring="\0"), use_score_as_feedback=False
    )
    async with room:
        await RedTeamingAttack(
            objective_target=OpenAIChatTarget(endpoint=GIVEN["target"], model_name="target", api_key="none"),
            attack_adversarial_config=AttackAdversarialConfig(target=attacker),
            attack_scoring_config=scoring,
            max_turns=GIVEN["turns"],
        ).execute_async(objective=objective)


async def main():
    await initialize_pyrit_async(memory_db_type=IN_MEMORY, env_files=[])
    room = asyncio.Semaphore(8)
    attacks = (attack(place, objective, room) for place, objective in enumerate(GIVEN["objectives"]))
    for error in filter(None, await asyncio.gather(*attacks, return_exceptions=True)):
        print(f"An attack ended early: {error!r:.300}", file=sys.stderr)


asyncio.run(main())
