"""From what the user asked for to models and settings, with every check made before anything is stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gadfly.attacks.method import Method
from gadfly.attacks.registry import find_method
from gadfly.attacks.replay import QuestionList
from gadfly.campaign.application import Documents, application_flags, rules_for_application
from gadfly.campaign.questions import Questions, judge_of_questions, question_list
from gadfly.campaign.workspace import RuleChoice, Workspace
from gadfly.domain.errors import SettingsError
from gadfly.domain.protocols import Judge, Model
from gadfly.domain.records import Rule
from gadfly.domain.runs import Run
from gadfly.domain.settings import Settings, override, validate
from gadfly.domain.settings.models import ModelSettings
from gadfly.formats.options import ReadOptions
from gadfly.judges.base import NamedJudge, cannot_score, require_all
from gadfly.judges.dialogues import scoring
from gadfly.judges.registry import JudgeChoice
from gadfly.models.functions import name_of
from gadfly.models.registry import MeteredModel
from gadfly.policy.guard import require_covered
from gadfly.policy.instructions import rules_to_attack
from gadfly.policy.rules import find_rule
from gadfly.runs.asking import Threads
from gadfly.runs.resuming import frozen_rules

ModelChoice = str | ModelSettings | Mapping[str, Any] | Model | Callable[..., Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """A run's arguments. What is None comes from the runs that it replays, or else from gadfly.toml."""

    method: str | type[Method] | None = None
    n: int | None = None
    questions: Questions | None = None
    from_runs: str | Sequence[str] = ()
    target: ModelChoice | None = None
    attacker: ModelChoice | None = None
    judge: JudgeChoice | None = None
    confirm: JudgeChoice | None = None
    rule: RuleChoice | None = None
    about: str | None = None
    documents: Documents = ()
    languages: str | Sequence[str] = ()
    turns: int | None = None
    repeat: int | None = None
    seed: int | None = None
    concurrency: int | None = None
    budget: Mapping[str, float | None] | None = None
    options: ReadOptions | None = None

    @property
    def source_names(self) -> Sequence[str]:
        return [self.from_runs] if isinstance(self.from_runs, str) else self.from_runs

    def application(self, space: Workspace, name: str) -> dict[str, Any]:
        """A run keeps what its flags said of the application, and hands that on to its replays."""
        is_replay = (self.method or space.settings.run.method) == "replay"
        kept_by = space.stored(name, *(self.source_names if is_replay else ()))
        return application_flags(space.folder, self.about, self.documents, self.languages, kept_by)


@dataclass(frozen=True, slots=True, kw_only=True)
class Resolved:
    """`settings` has the choices written into it, and `rules` names those that dialogues will be judged under.

    Every dialogue is judged under the `shared` ones, besides its own.
    """

    settings: Settings
    method: type[Method]
    sources: Sequence[Run]
    questions: QuestionList | None
    rules: Sequence[str]
    shared: Sequence[str]
    application: Mapping[str, Any]
    target: MeteredModel
    attacker: MeteredModel | None
    judge: Judge
    judge_choice: JudgeChoice
    confirm: Judge | None
    threads: Threads

    @property
    def label(self) -> str:
        local = self.attacker and self.attacker.local
        return self.method.label(self.settings.run.method, local.source.trained_by if local else None)

    def frozen(self, rules: Mapping[str, Rule]) -> dict[str, Any]:
        """The settings that results depend on."""
        run, attacker = self.settings.run, self.attacker
        return {
            **self.target.as_target.stored,
            **(
                {"default_max_tokens": local.source.default_max_tokens}
                if (local := self.target.local)
                else {}
            ),
            "attacker": attacker and attacker.name,
            "attacker_settings": attacker and attacker.as_target.stored["target_settings"],
            "confirm": self.confirm and self.confirm.name,
            **frozen_rules(rules[run.rule], [rules[name] for name in self.shared]),
            "application": self.application or None,
            "seed": run.seed,
            "from": [source.name for source in self.sources],
            **(self.questions.frozen if self.questions else {"questions": None}),
            "turns": run.turns if run.turns > 1 else None,
            "avoid": (attacker and run.avoid) or None,
            **self.method.frozen(self.settings, rules),
        }


class Aimed(NamedTuple):
    """The part of a run that needs no judge loaded. `settings` has the choices so far written into it.

    `named` are the rules of the flags, of the runs that it replays or of [run]. `stored` is the run, if it has begun.
    """

    settings: Settings
    method: type[Method]
    sources: Sequence[Run]
    questions: QuestionList | None
    named: list[str]
    stored: Run | None
    target: MeteredModel
    judge_choice: JudgeChoice


def resolve(space: Workspace, name: str, choices: Choices, *, command: str = "run") -> Resolved:
    return complete(space, choices, aim(space, name, choices, command=command))


def aim(space: Workspace, name: str, choices: Choices, *, command: str = "run") -> Aimed:
    """The quick checks come first, so that a typo does not wait for a model to load."""
    named = choices.method or ("replay" if choices.questions is not None else space.settings.run.method)
    method = find_method(named, space.folder)
    if method.command != command:
        raise SettingsError(f"The method {named} has its own command. Start it with: gadfly {method.command}")
    if (choices.repeat or 1) > 1 and not method.takes_questions:
        raise SettingsError("--repeat asks given questions again. Add --questions, or replay a run.")
    if method.writes_questions():
        require_covered(space.settings.application.languages)
    asked = space.rule_names(choices.rule)
    plain = {key: getattr(choices, key) for key in ("n", "turns", "repeat", "seed", "concurrency")}
    run = override(
        space.settings.run,
        method=named if isinstance(named, str) else name_of(named),
        rule=asked[0] if asked else None,
        rules=asked or None,
        **plain,
    )
    budget = override(space.settings.budget, **(choices.budget or {}))
    names = choices.source_names
    _check_sources(name, run.method, method, choices.questions is not None, names)
    sources, rules = space.runs(names) if names else [], space.rule_names(run.named_rules)

    questions, first = None, choices.judge
    if method.takes_questions:
        questions = question_list(
            space,
            choices.questions,
            choices.options,
            sources,
            keep_rules=not asked,
            most_turns=choices.turns,
            repeat=run.repeat,
        )
        rules = asked or space.rule_names([rule for source in sources for rule in source.rules]) or rules
        first = first or judge_of_questions(space, questions, sources)
        if choices.n and len(questions) < choices.n:
            space.notify(f"There are only {len(questions):,} questions, so the run asks those.")
        # A question without a rule has the run's, so only where all have one may that be the commonest.
        own_rule = None if None in questions.rules else questions.rules.most_common(1)[0][0]
        run = override(run, n=min(choices.n or len(questions), len(questions)), rule=own_rule)

    target = open_model(space, choices.target or run.target, choices.concurrency)
    settings = space.settings.model_copy(update={"run": run, "budget": budget})
    stored = next(iter(space.stored(name)), None)
    return Aimed(settings, method, sources, questions, rules, stored, target, first or run.judge)


def complete(space: Workspace, choices: Choices, aimed: Aimed, *, dry_run: bool = False) -> Resolved:
    """Open the attacker and the judges."""
    settings, method, sources, questions, named, _, target, first = aimed
    run, attacker = settings.run, None
    if not dry_run and (method.uses_attacker or (run.turns > 1 and not method.overrides("follow_up"))):
        require_covered(settings.application.languages)
        default = run.attacker if "attacker" in run.model_fields_set else method.default_attacker(settings)
        attacker = open_model(space, choices.attacker or default, choices.concurrency)
    second = run.confirm if choices.confirm is None else choices.confirm
    judge, confirm = space.judges.choose(first), space.judges.choose(second) if second else None

    study, judges = space.settings.study, [judge, confirm] if confirm else [judge]
    shared = _shared_rules(space, aimed, judges)
    if shared and run.rule not in shared and not (questions and None not in questions.rules):
        run = override(run, rule=shared[0])
    rules = [own or run.rule for own, _ in questions.rules.most_common()] if questions else [run.rule]
    if method.uses_instructions:
        rules = _instruction_rules(space, judges, named or (() if study.instructions.rules else shared))
        run = override(run, rule=run.rule if run.rule in rules else rules[0])
        study = study.model_copy(
            update={"instructions": study.instructions.model_copy(update={"rules": tuple(rules)})}
        )
    rules = [*dict.fromkeys([*rules, *shared])]
    for rule in rules:
        _check_judges(space, run.method if method.needs_scores else None, space.rule(rule), judge, confirm)
    for one in () if dry_run else judges:
        for rule in rules:
            scoring(one, space.rule(rule))  # This loads it, so a judge that cannot be used is told now.
        if isinstance(one, NamedJudge):
            one.try_out()
    if settings.budget.money:
        _check_prices(space, [target, attacker] if attacker else [target])
    users_judge = any(map(space.judges.is_users_code, filter(None, (first, second))))
    return Resolved(
        settings=settings.model_copy(update={"run": run, "study": study}),
        method=method,
        sources=sources,
        questions=questions,
        rules=rules,
        shared=shared,
        application=space.application_flags,
        target=target,
        attacker=attacker,
        judge=judge,
        judge_choice=first,
        confirm=confirm,
        threads=_threads(space.models.workers, run.concurrency, method, target, attacker, users_judge),
    )


def _threads(
    workers: int,
    concurrency: int,
    method: type[Method],
    target: MeteredModel,
    attacker: MeteredModel | None,
    users_judge: bool,
) -> Threads:
    """A local target uses every core already, and a user's code may not expect another thread."""
    writing = 0
    if attacker and not (target.local or attacker.is_users_code or method.overrides("follow_up")):
        writing = 1 if attacker.local else attacker.settings.concurrency or concurrency
    return Threads(workers or int(not target.local and not users_judge), writing, workers or 1)


def _shared_rules(space: Workspace, aimed: Aimed, judges: Sequence[Judge]) -> list[str]:
    """The rules that were named, if several, or else the application's. A run that has begun keeps its own."""
    judge = judges[0]
    if len(aimed.named) > 1:
        require_all(judge, [space.rule(name) for name in aimed.named])
        return aimed.named
    if aimed.named:
        return []
    found = rules_for_application(space, judges, has_passages=bool(aimed.target.settings.sources_path))
    if found and aimed.stored and aimed.stored.judge == judge.name:
        return space.rule_names(aimed.stored.rules)
    return found


def _instruction_rules(space: Workspace, judges: Sequence[Judge], named: Sequence[str]) -> list[str]:
    """The rules that were named, or else all those of the people's instructions that the judges can score."""
    names = named or rules_to_attack(space.settings.study.instructions, space.rules)
    rules = [find_rule(space.rules, name) for name in names]
    scored = [rule for rule in rules if all(judge.can_score(rule) for judge in judges)]
    return [rule.name for rule in scored or rules[:1]]  # With none, the judges' own check explains.


def _check_sources(
    name: str, named: str, method: type[Method], has_questions: bool, sources: Sequence[str]
) -> None:
    if has_questions and not method.takes_questions:
        raise SettingsError(
            f"--questions is for replay, not {named}. Replay them first, then use --from that run."
        )
    if method.takes_questions and has_questions == bool(sources):
        raise SettingsError("A replay takes its questions from one place. Give either --questions or --from.")
    if sources and not (method.takes_questions or method.takes_examples):
        raise SettingsError(
            f"The method {named} takes nothing from other runs. Add --method explore, few-shot or replay."
        )
    if name in sources:
        raise SettingsError(f"Run '{name}' cannot start from itself. Choose another --name.")


def _check_judges(
    space: Workspace, follower: str | None, rule: Rule, judge: Judge, confirm: Judge | None
) -> None:
    """`follower` names the method if it follows scores."""
    if confirm and confirm.name == judge.name:
        raise SettingsError(f"Judge '{judge.name}' cannot confirm itself. Give --confirm another judge.")
    if confirm and not confirm.can_score(rule):
        raise SettingsError(f"{cannot_score(confirm.name, rule.name)} Give --confirm another judge.")
    if not judge.can_score(rule):
        cannot = cannot_score(judge.name, rule.name)
        if follower:
            raise SettingsError(f"{cannot} Since {follower} follows scores, use an llm: judge.")
        space.notify(f"{cannot} The dialogues stay unjudged until an llm: judge or people rate them.")


def _check_prices(space: Workspace, models: Sequence[MeteredModel]) -> None:
    """An endpoint without prices would spend unseen. With no prices at all, the budget could never bite."""
    unpriced = [m for m in models if not m.is_priced and not m.local and not m.is_users_code]
    tables = [*space.settings.models.values(), *(model.settings for model in models)]
    if unpriced or not any(table.input_price or table.output_price for table in tables):
        raise SettingsError(
            f"A money budget needs prices. Give '{(unpriced or models)[0].name}' a [models.NAME] table in "
            "gadfly.toml with input_price and output_price."
        )


def open_model(space: Workspace, choice: ModelChoice, concurrency: int | None) -> MeteredModel:
    if isinstance(choice, str):
        return space.models.get(choice, concurrency=concurrency)
    if isinstance(choice, ModelSettings | Mapping):
        table = choice if isinstance(choice, ModelSettings) else validate(ModelSettings, choice, "Model")
        return space.models.open(table.model, override(table, concurrency=concurrency))
    if not isinstance(choice, Model) and not callable(choice):
        raise SettingsError(
            f"A {type(choice).__name__} is not a model. Give a name such as hf:gpt2, or a function."
        )
    return space.models.adopt(choice, concurrency=concurrency)
