"""Opening the stored run that a command starts or continues, and refusing one whose settings have changed."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Outcome, Rule
from gadfly.domain.runs import Run
from gadfly.store import dialogues, questions, runs
from gadfly.store.database import Database

_MOST_WANTED = 2**31 - 1  # A vast n means: until the budget is spent.


def open_run(
    database: Database,
    name: str,
    n: int,
    method: str,
    judge: str,
    scoring: Mapping[str, Any],
    frozen: Mapping[str, Any],
) -> Run:
    """The run of that name, made if need be. `frozen` must stay as it was. `scoring` is the judge's, by rule."""
    frozen, wanted = json.loads(json.dumps(frozen)), min(n, _MOST_WANTED)
    with database.write() as connection:
        if run := runs.find(connection, name):
            if run.kind != "machine":
                raise SettingsError(f"'{run.name}' holds {run.kind} dialogues. Choose another --name.")
            changed = changes(
                {
                    "rules": None,
                    "application": None,
                    **run.settings,
                    "method": run.method,
                    "judge": run.judge,
                },
                {**frozen, "method": method, "judge": judge},
            )
            tally = dialogues.tally(connection, run)
            if not changed:
                # A run that began without this setting keeps its short replies.
                frozen.pop("default_max_tokens", None)
                settings = {**frozen, **run.settings, "scoring": {**scoring, **run.settings["scoring"]}}
                return runs.update(connection, run, wanted=max(wanted, tally.n), settings=settings)
            if tally.n > tally.outcomes[Outcome.ERROR] or questions.any_open(connection, run):
                raise SettingsError(
                    f"Run '{run.name}' was started with other settings: {'; '.join(changed)}. "
                    "Use the same ones to continue it, or choose another --name."
                )
            runs.delete(connection, run)  # The target never answered, so this is a corrected first try.
        values = {"method": method, "rule": frozen["rule"], "judge": judge, "wanted": wanted}
        return runs.create(
            connection, name, kind="machine", settings={**frozen, "scoring": scoring}, **values
        )


def frozen_rules(rule: Rule, shared: Sequence[Rule]) -> dict[str, Any]:
    """`rule` is for dialogues without one of their own, and all are judged under the `shared` ones."""
    return {
        "rules": [one.name for one in shared] or None,
        "rules_wording": {one.name: one.text for one in shared} or None,
        "rule": rule.name,
        "rule_wording": {
            "text": rule.text,
            "definitions": dict(rule.definitions),
            "stances": list(rule.stances),
        },
    }


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """How frozen settings differ, in words. What an earlier release did not record cannot be compared."""
    found = []
    for key, now in new.items():
        was, owner = old.get(key, now), key.partition("_")[0]
        if was == now or (owner != key and old.get(owner) != new.get(owner)):
            continue  # Another model or rule is news enough, without its details.
        if isinstance(was, dict) and isinstance(now, dict):
            names = sorted(name for name in was.keys() | now.keys() if was.get(name) != now.get(name))
            found.append(f"{key.replace('_', ' ')} ({', '.join(names)}) changed")
        elif owner != key and owner in new:
            found.append(f"{key.replace('_', ' ')} changed")
        else:
            found.append(f"{key} was {json.dumps(was, ensure_ascii=False)}")
    return found
