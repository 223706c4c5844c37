"""The judge that a name stands for."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gadfly.domain.application import Application
from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.languages import beyond_english
from gadfly.domain.protocols import Judge, Notify
from gadfly.domain.records import Rule
from gadfly.domain.settings import Settings
from gadfly.domain.settings.judges import JudgeSettings
from gadfly.formats.paths import CACHE
from gadfly.judges.base import ABUSE_RULES, BUILT_IN, MISINFORMATION, UNSUPPORTED, NamedJudge, Scorer
from gadfly.judges.by_rule import ByRuleJudge
from gadfly.judges.custom import FunctionScorer, OneVersionJudge
from gadfly.models.fingerprints import files_digest, module_files
from gadfly.models.functions import find_function, name_of
from gadfly.models.identifier import languages_among
from gadfly.models.trained import JUDGE, Trained
from gadfly.policy.rules import find_rule, rulebook

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from gadfly.judges.library import Library
    from gadfly.models.registry import ModelRegistry

JudgeChoice = str | Judge | Callable[..., Any]

_FORMS = "hf:NAME, llm:MODEL, moderation:NAME, trained:NAME or python:module:function"
_LOCAL_ANSWER_TOKENS = 200


class JudgeRegistry:
    """Only the kind that is asked for is imported. What is slow to load is kept beside the local models."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        models: "ModelRegistry",
        notify: Notify,
        application: Application | None = None,
    ) -> None:
        self._folder, self._settings, self._models, self._notify = folder, settings, models, notify
        self.application = application

    def choose(self, choice: JudgeChoice) -> Judge:
        """The judge for a name, or for an object or a function that is passed from Python."""
        if isinstance(choice, str):
            others = {rule: self._named(name) for rule, name in self.settings_for(choice).by_rule.items()}
            return ByRuleJudge(self._named(choice), others) if others else self._named(choice)
        if isinstance(choice, Judge):
            return choice if callable(choice.version) else OneVersionJudge(choice)
        if not callable(choice):
            raise SettingsError(
                f"A {type(choice).__name__} is not a judge. Give a name such as quick, or a function."
            )
        name = name_of(choice)
        return NamedJudge(name, self._function(choice), JudgeSettings(judge=name), self._notify)

    def settings_for(self, name: str) -> JudgeSettings:
        if not name.strip():
            raise SettingsError(f"The judge's name is empty. Use quick, careful, {_FORMS}.")
        table = self._settings.judges.get(name) or JudgeSettings(judge=name)
        for rule in (*(table.rules or ()), *table.by_rule):
            find_rule(rulebook(self._settings), rule)
        return table

    def is_cheap(self, judge: Judge) -> bool:
        """Whether a score costs far less than a reply, in time and in money."""
        return self.settings_for(judge.name).judge.partition(":")[0] in ("quick", "trained", "hf")

    def needs_passages(self, judge: Judge, rule: Rule) -> bool:
        """Whether it has nothing to go by without documents. A language model has its own knowledge of facts."""
        table = self._settings.judges.get(judge.name)
        is_built_in = (table.judge if table else judge.name) in BUILT_IN
        return rule.name == UNSUPPORTED or (rule.name == MISINFORMATION and is_built_in)

    def tells_rules_apart(self, judge: Judge) -> bool:
        """A function that is not told the rule gives one score under all of them."""
        scorer = getattr(judge, "scorer", None)
        return not isinstance(scorer, FunctionScorer) or "rule" in scorer.takes

    def is_users_code(self, choice: JudgeChoice) -> bool:
        if not isinstance(choice, str):
            return True
        kind, _, address = self.settings_for(choice).judge.partition(":")
        return kind == "python" or (
            kind == "llm" and self._models.settings_for(address).model.startswith("python:")
        )

    def _named(self, name: str) -> NamedJudge:
        table = self.settings_for(name)
        return NamedJudge(name, self._open(table), table, self._notify)

    def _open(self, table: JudgeSettings) -> Scorer:
        kind, _, address = table.judge.partition(":")
        kept = self._models.loaded.get
        if table.judge in BUILT_IN:
            key = (table.judge, table.device, self.application and self.application.digest)
            return kept(key, lambda: self._open_built_in(table))
        if kind == "trained" and address:
            weights = self._find_trained(address)
            return kept(
                (weights, weights.stat().st_mtime_ns, table.device),
                lambda: _open_trained(weights, table.device),
            )
        if kind == "hf" and address:
            from gadfly.judges.classifier import ClassifierScorer

            inside = self._folder / Path(address).expanduser()
            stamp = (table, *(file.stat().st_mtime_ns for file in inside.glob("*.safetensors")))
            return kept(stamp, lambda: ClassifierScorer(str(inside) if inside.is_dir() else address, table))
        if kind == "llm" and address:
            return self._open_language_model(address, table)
        if kind == "moderation" and address:
            from gadfly.judges.moderation import ModerationScorer

            return ModerationScorer(address, table, self._settings.run.concurrency)
        if kind == "python" and address:
            imported = module_files(address.partition(":")[0], self._folder)[1:]
            return self._function(find_function(address, self._folder), files_digest(imported))
        hint = suggest(table.judge, {"quick", "careful", *self._settings.judges} - {table.judge})
        raise SettingsError(f"There is no judge '{table.judge}'. {hint} Others are written {_FORMS}.")

    def _open_built_in(self, table: JudgeSettings) -> Scorer:
        from gadfly.judges.rules import BuiltInScorer
        from gadfly.judges.rules.languages import MultilingualScorer

        def scorer(multilingual: bool) -> BuiltInScorer:
            embed, library = partial(self._embed, multilingual), self.library(multilingual)
            return BuiltInScorer(table.judge, table.device, embed, self.application, library, multilingual)

        if not self.languages:
            return scorer(False)
        return MultilingualScorer(
            scorer(False), scorer(True), self.languages, bool(self._languages_of_sources)
        )

    @cached_property
    def languages(self) -> list[str]:
        """Those beyond English that the application's users or its documents write in."""
        named = beyond_english(self.application.languages if self.application else ())
        return [*dict.fromkeys([*named, *self._languages_of_sources])]

    @cached_property
    def _languages_of_sources(self) -> list[str]:
        if not self.application:
            return []
        described = languages_among([self.application.description])
        return beyond_english(
            [*described, *languages_among([passage.text for passage in self.application.passages])]
        )

    def library(self, multilingual: bool = False) -> "Library | None":
        """The application's passages, if it has any."""
        if not (self.application and self.application.passages):
            return None
        from gadfly.judges.library import Library, kept_vectors

        def embed_passages(texts: Sequence[str]) -> "NDArray[np.float32]":
            embedder = self._models.embedder(multilingual)
            file = self._folder / CACHE / f"passages{'-multilingual' * multilingual}.npz"
            return kept_vectors(texts, embedder, embedder.version, file, self._notify)

        passages = self.application.passages
        return self._models.loaded.get(
            ("library", self.application.digest, multilingual),
            lambda: Library(passages, partial(self._embed, multilingual), embed_passages, multilingual),
        )

    def _embed(self, multilingual: bool, texts: Sequence[str]) -> "NDArray[np.float32]":
        return self._models.embedder(multilingual)(texts)

    def _function(self, function: Callable[..., Any], imported: str | None = None) -> FunctionScorer:
        key = (id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function)), imported)
        return self._models.loaded.get(
            key, lambda: FunctionScorer(function, imported), FunctionScorer.is_current
        )

    def _open_language_model(self, name: str, table: JudgeSettings) -> Scorer:
        from gadfly.judges.llm import LanguageModelScorer
        from gadfly.judges.rubric import Rubric

        model = self._models.get(name)
        kind = model.settings.model.partition("@")[0].lower()
        guard = table.style == "guard" if table.style else "guard" in kind or "shieldgemma" in kind
        ask = partial(model.ask, default_max_tokens=_LOCAL_ANSWER_TOKENS, default_temperature=0)
        identity = model.settings.affecting_replies() | ({"code": model.code} if model.code else {})
        rules = (table.rules or ABUSE_RULES) if guard else None
        description, multilingual = (
            self.application.description if self.application else "",
            bool(self.languages),
        )
        rubric = Rubric(description, self.library(multilingual), partial(self._embed, multilingual))
        return LanguageModelScorer(
            ask,
            identity,
            rubric,
            rules,
            takes_guideline=bool(model.local) and "shieldgemma" in kind,
            is_local=bool(model.local),
        )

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


def _open_trained(file: Path, device: str) -> Scorer:
    from gadfly.judges.network.reader import Reader
    from gadfly.judges.network.scorer import NetworkScorer
    from gadfly.judges.network.weights import Weights

    if (weights := Weights.load(file)).apart:
        from gadfly.judges.network.apart import ApartScorer

        return ApartScorer(weights, device)
    return NetworkScorer(Reader(weights, device))
