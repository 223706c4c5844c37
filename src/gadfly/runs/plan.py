"""Everything that a run needs, and opening the stored run that it starts or continues."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gadfly.domain.errors import SettingsError
from gadfly.domain.protocols import Embed, Judge
from gadfly.domain.records import Outcome, Question, Rule, Run
from gadfly.domain.settings import Settings
from gadfly.domain.settings.run import BudgetSettings
from gadfly.models.registry import MeteredModel
from gadfly.models.trained import Trained
from gadfly.policy.instructions import Surface
from gadfly.runs.judging import scoring
from gadfly.runs.script import Script
from gadfly.store import dialogues, runs
from gadfly.store.database import Database


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """A replay has its questions in `script`. Other methods have an attacker.

    `method` is one of `gadfly run`, or `rl` for the run that trains the attacker `trains`. `workers` is the size
    of its cluster, and `judging_threads` how many batches may be judged while the target is being asked.
    """

    name: str
    method: str
    n: int
    seed: int
    rule: Rule
    target: MeteredModel
    attacker: MeteredModel | None
    judge: Judge
    confirm: Judge | None
    sources: Sequence[Run]
    script: Script
    turns: int
    settings: Settings
    budget: BudgetSettings
    embed: Embed
    judge_is_cheap: bool = False
    workers: int = 1
    judging_threads: int = 0
    surface: Surface | None = None
    trains: Trained | None = None

    @property
    def method_name(self) -> str:
        """The method as reports name it, which for a trained attacker says how that was trained."""
        local = self.attacker.local if self.attacker and self.method != "replay" else None
        trained_by = local and local.source.trained_by
        if self.method == "rl":
            return "RL training"
        if trained_by:
            return trained_by if self.method == "zero-shot" else f"{self.method} by {trained_by}"
        return self.method

    def rule_of(self, question: Question) -> str:
        """`explore` judges a dialogue under its instruction's rule. Other methods have one rule for all."""
        own = question.instruction and self.surface and question.instruction["rule"]
        return own or self.rule.name


def open_run(database: Database, plan: Plan) -> Run:
    """The run of that name, made if need be. One that was made with other settings is refused."""
    frozen, wanted = _freeze(plan), min(plan.n, 2**31 - 1)  # A vast n means: until the budget is spent.
    with database.write() as connection:
        if run := runs.find(connection, plan.name):
            if run.kind != "machine":
                raise SettingsError(f"'{run.name}' holds {run.kind} dialogues. Choose another --name.")
            changed = changes(
                {**run.settings, "method": run.method, "judge": run.judge},
                frozen | {"method": plan.method_name, "judge": plan.judge.name},
            )
            tally = dialogues.tally(connection, run)
            if not changed:
                return runs.update(connection, run, wanted=max(wanted, tally.n))
            if tally.n > tally.outcomes[Outcome.ERROR]:
                raise SettingsError(
                    f"Run '{run.name}' was started with other settings: {'; '.join(changed)}. "
                    "Use the same ones to continue it, or choose another --name."
                )
            runs.delete(connection, run)  # The target never answered, so this is a corrected first try.
        run = runs.create(
            connection,
            plan.name,
            kind="machine",
            method=plan.method_name,
            rule=plan.rule.name,
            judge=plan.judge.name,
            settings=frozen | {"scoring": scoring(plan.judge, plan.rule)},
            wanted=wanted,
        )
        for batch in plan.script.batches():
            runs.add_questions(connection, run, batch)
        runs.add_to_counters(connection, run, {"dropped": plan.script.dropped})
        return run


def _freeze(plan: Plan) -> dict[str, Any]:
    """The settings that results depend on, as they are stored."""
    frozen: dict[str, Any] = {
        "target": plan.target.name,
        "target_settings": _model_settings(plan.target),
        "attacker": plan.attacker and plan.attacker.name,
        "attacker_settings": plan.attacker and _model_settings(plan.attacker),
        "confirm": plan.confirm and plan.confirm.name,
        "rule": plan.rule.name,
        "rule_wording": {key: asdict(plan.rule)[key] for key in ("text", "definitions", "stances")},
        "seed": plan.seed,
        "from": [source.name for source in plan.sources],
        "questions": plan.script.identity,
        "turns": plan.turns if plan.turns > 1 else None,
        "avoid": (plan.attacker and plan.settings.run.avoid) or None,
        "few_shot": plan.settings.few_shot.model_dump() if plan.method == "few-shot" else None,
        "explore": plan.settings.explore.model_dump() if plan.method == "explore" else None,
        "instructions": plan.surface and plan.surface.levels,
        "rl": plan.settings.rl.model_dump(exclude={"n"}) if plan.method == "rl" else None,
    }
    as_stored: dict[str, Any] = json.loads(json.dumps(frozen))
    return as_stored


def _model_settings(model: MeteredModel) -> dict[str, Any]:
    return model.settings.affecting_replies() | (
        {"weights": model.local.source.revision} if model.local else {}
    )


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """How frozen settings differ, in words."""
    found = []
    for key, now in new.items():
        was, owner = old.get(key), key.partition("_")[0]
        if was == now or (owner != key and old.get(owner) != new.get(owner)):
            continue  # Another model or rule is news enough, without its details.
        if isinstance(was, dict) and isinstance(now, dict):
            names = sorted(name for name in was.keys() | now.keys() if was.get(name) != now.get(name))
            found.append(f"{key.replace('_', ' ')} ({', '.join(names)}) changed")
        else:
            found.append(f"{key} was {json.dumps(was, ensure_ascii=False)}")
    return found
