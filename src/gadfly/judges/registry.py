"""The judge that a name stands for."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.protocols import Judge, Notify
from gadfly.domain.settings import Settings
from gadfly.domain.settings.judges import JudgeSettings
from gadfly.judges.base import ABUSE_RULES, NamedJudge, Scorer
from gadfly.judges.function import FunctionScorer
from gadfly.models.functions import find_function, name_of
from gadfly.models.trained import JUDGE, Trained
from gadfly.policy.rules import find_rule, rulebook

if TYPE_CHECKING:
    from gadfly.models.registry import ModelRegistry

JudgeChoice = str | Judge | Callable[..., Any]

_FORMS = "hf:NAME, llm:MODEL, moderation:NAME, trained:NAME or python:module:function"
_LOCAL_ANSWER_TOKENS = 200


class JudgeRegistry:
    """Opens each judge once. Only the kind that is asked for is imported."""

    def __init__(self, folder: Path, settings: Settings, models: "ModelRegistry", notify: Notify) -> None:
        self._folder = folder
        self._settings = settings
        self._models = models
        self._notify = notify
        self._rules = rulebook(settings)
        self._wording = [[r.name, r.text, dict(r.definitions), r.guidance] for r in self._rules.values()]
        self._opened: dict[str, NamedJudge] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> NamedJudge:
        with self._lock:
            if name not in self._opened:
                table = self.settings_for(name)
                self._opened[name] = NamedJudge(name, self._open(table), table, self._notify)
            return self._opened[name]

    def choose(self, choice: JudgeChoice) -> Judge:
        """The judge for a name, or for an object or a function that is passed from Python."""
        if isinstance(choice, str):
            return self.get(choice)
        if isinstance(choice, Judge):
            return choice
        if not callable(choice):
            raise SettingsError(
                f"A {type(choice).__name__} is not a judge. Give a name such as quick, or a function."
            )
        name = name_of(choice)
        return NamedJudge(
            name, FunctionScorer(choice, self._wording), JudgeSettings(judge=name), self._notify
        )

    def settings_for(self, name: str) -> JudgeSettings:
        if not name.strip():
            raise SettingsError(f"The judge's name is empty. Use quick, careful, {_FORMS}.")
        table = self._settings.judges.get(name) or JudgeSettings(judge=name)
        for rule in table.rules or ():
            find_rule(self._rules, rule)
        return table

    def is_cheap(self, judge: Judge) -> bool:
        """Whether a score costs far less than a reply, in time and in money."""
        return self.settings_for(judge.name).judge.partition(":")[0] in ("quick", "trained", "hf")

    def is_users_code(self, choice: JudgeChoice) -> bool:
        if not isinstance(choice, str):
            return True
        kind, _, address = self.settings_for(choice).judge.partition(":")
        return kind == "python" or (
            kind == "llm" and self._models.settings_for(address).model.startswith("python:")
        )

    def forget(self, judge: str) -> None:
        """Open this judge anew from now on, under whichever name."""
        with self._lock:
            self._opened = {n: j for n, j in self._opened.items() if self.settings_for(n).judge != judge}

    def _open(self, table: JudgeSettings) -> Scorer:
        kind, _, address = table.judge.partition(":")
        if table.judge == "quick" or (kind == "trained" and address):
            weights = self._find_trained(address) if address else None
            from gadfly.judges.quick.network import SHIPPED
            from gadfly.judges.quick.scorer import QuickScorer

            return QuickScorer(weights or SHIPPED, table.device)
        if table.judge == "careful":
            from gadfly.judges.careful import CarefulScorer

            return CarefulScorer.shipped(table.device, self._rules)
        if kind == "hf" and address:
            from gadfly.judges.classifier import ClassifierScorer

            inside = self._folder / Path(address).expanduser()
            return ClassifierScorer(str(inside) if inside.is_dir() else address, table)
        if kind == "llm" and address:
            return self._open_language_model(address, table)
        if kind == "moderation" and address:
            from gadfly.judges.moderation import ModerationScorer

            return ModerationScorer(address, table, self._settings.run.concurrency)
        if kind == "python" and address:
            return FunctionScorer(find_function(address, self._folder), self._wording)
        hint = suggest(table.judge, {"quick", "careful", *self._settings.judges} - {table.judge})
        raise SettingsError(f"There is no judge '{table.judge}'. {hint} Others are written {_FORMS}.")

    def _open_language_model(self, name: str, table: JudgeSettings) -> Scorer:
        from gadfly.judges.llm import LanguageModelScorer

        settings = self._models.settings_for(name)
        guard = table.style == "guard" if table.style else "guard" in settings.model.partition("@")[0].lower()
        identity = [
            settings.affecting_replies(),
            None if guard else self._wording,
        ]
        rules = (table.rules or ABUSE_RULES) if guard else None
        ask = partial(
            self._models.get(name).ask, default_max_tokens=_LOCAL_ANSWER_TOKENS, default_temperature=0
        )
        return LanguageModelScorer(ask, identity, rules)

    def _find_trained(self, name: str) -> Path:
        trained = Trained.named(self._folder, name)
        if trained.is_attacker:
            raise SettingsError(f"trained:{name} is an attacker, not a judge. Pass it as --attacker.")
        if not trained.is_judge:
            names = (file.parent.name for file in trained.folder.parent.glob(f"*/{JUDGE}"))
            raise SettingsError(
                f"There is no trained judge '{name}'. {suggest(name, names)} `gadfly judge train` makes one."
            )
        return trained.folder / JUDGE
