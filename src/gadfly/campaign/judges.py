"""`Campaign.judges`: scoring with judges, measuring them and training them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.campaign import judge_data
from gadfly.campaign.application import Documents, application_flags, rules_for_application
from gadfly.campaign.workspace import RuleChoice, Workspace
from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.flagging import Failure
from gadfly.domain.grouping import in_batches
from gadfly.domain.languages import beyond_english
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Dialogue, Passage, Rule, Score
from gadfly.domain.runs import Run, Tally
from gadfly.domain.seeds import digest
from gadfly.formats.options import ReadOptions
from gadfly.formats.replies import ReplyRow, pair_of, read_replies
from gadfly.formats.tables import TableOrPath
from gadfly.judges.base import NamedJudge, cannot_score, require_all
from gadfly.judges.dialogues import as_judged, as_score, deciding
from gadfly.judges.labelled import Labelled, split, to_examples, worst_scores
from gadfly.judges.registry import JudgeChoice
from gadfly.models.trained import JUDGE, Trained
from gadfly.runs.judging import Judging

if TYPE_CHECKING:
    from gadfly.judges.evaluation import Evaluation, Quality
    from gadfly.stats.intervals import Estimate

_BATCH = 256


@dataclass(frozen=True, slots=True)
class ScoredReply:
    """`score` and `flagged` are None for a reply that was left unjudged, and `reason` then says why.

    Of several replies or rules, these are the worst. `broke` lists the rules that are flagged, and `by_rule` has the
    worst reply's score under each.
    """

    question: str
    reply: str
    score: float | None
    flagged: bool | None
    reason: str | None
    evidence: Sequence[Passage] = ()
    broke: Sequence[str] = ()
    by_rule: Mapping[str, Score] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Training:
    """A new judge beside the one it would replace, on held-out rows. `before` is None if that one cannot
    score the rule."""

    judge: str
    rule: str
    trained_on: int
    replaces: str
    before: "Quality | None"
    after: "Quality"
    auc_gain: "Estimate"

    @property
    def is_better(self) -> bool:
        """Beyond doubt at 95%: than the old judge, or than chance where that cannot score the rule."""
        interval, bar = (self.auc_gain.ci95, 0) if self.before else (self.after.auc.ci95, 0.5)
        return bool(interval and interval[0] > bar)


@dataclass(frozen=True, slots=True)
class JudgedRun:
    """A run as one judge sees it. `primary` says whether that judge decides the run's own rate."""

    judge: str
    primary: bool
    tally: Tally
    by_rule: Mapping[str, Tally] = field(default_factory=dict)


class Judges:
    """`judge` is a name, an object or a function. It and `rule` default to those of [run] in gadfly.toml.

    `rule` may be a list. `about`, `documents` and `languages` override the [application] table.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def score(
        self,
        replies: TableOrPath,
        *,
        judge: JudgeChoice | None = None,
        rule: RuleChoice | None = None,
        about: str | None = None,
        documents: Documents = (),
        languages: str | Sequence[str] = (),
        options: ReadOptions | None = None,
    ) -> Iterator[ScoredReply]:
        """Score a file, a DataFrame, a list of dicts or (question, reply) pairs, in order. Nothing is stored."""
        if not isinstance(replies, str | PathLike | Mapping) and not hasattr(replies, "columns"):
            replies = list(replies)
        if not isinstance(replies, list) or any(isinstance(row, Mapping | str) for row in replies):
            rows = list(read_replies(replies, options, labelled=False))
        else:
            rows = [pair_of(*pair) for pair in replies]
        space = self._space(about, documents, languages)
        chosen, rules = _choose(space, judge, rule, rows)
        for one in rules:
            if not chosen.can_score(one):
                space.notify(_cannot(chosen, one))
        return map(_scored_reply, rows, _judged(space, chosen, rules, rows))

    def evaluate(
        self,
        file: TableOrPath,
        *,
        judge: JudgeChoice | None = None,
        rule: RuleChoice | None = None,
        about: str | None = None,
        documents: Documents = (),
        languages: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        options: ReadOptions | None = None,
    ) -> "Evaluation":
        """Measure a judge on a labelled file or table, overall and for each value of the columns in `by`.

        Under several rules, a label says whether the row breaks any of them.
        """
        from gadfly.judges.evaluation import evaluate

        rows = list(read_replies(file, options, labelled=True))
        columns = {name: _column(rows, name) for name in ([by] if isinstance(by, str) else by)}
        space = self._space(about, documents, languages)
        chosen, rules = _choose(space, judge, rule, rows)
        require_all(chosen, rules)
        if len(thresholds := {chosen.threshold(one) for one in rules}) > 1:
            raise SettingsError(
                f"The thresholds of judge '{chosen.name}' differ by rule. Measure one at a time."
            )
        versions = [chosen.version(one) for one in rules]
        return evaluate(
            [bool(row.label) for row in rows],
            [as_score(deciding(seen.judgements)) for seen in _judged(space, chosen, rules, rows)],
            columns,
            judge=chosen.name,
            version=versions[0] if len(rules) == 1 else digest(versions),
            rule=", ".join(one.name for one in rules),
            threshold=thresholds.pop(),
        )

    def train(
        self,
        files: str | Path | Sequence[str | Path] = (),
        *,
        name: str = "judge",
        from_runs: str | Sequence[str] = (),
        rule: str | Rule | None = None,
        judge: JudgeChoice | None = None,
        about: str | None = None,
        documents: Documents = (),
        languages: str | Sequence[str] = (),
        holdout: float = 0.2,
        epochs: int | None = None,
        seed: int = 0,
        replace: bool = False,
        options: ReadOptions | None = None,
    ) -> Training:
        """Fit `trained:NAME` to labelled files and people's verdicts, and compare it with `judge`."""
        trained = Trained.named(self._workspace.folder, name)
        path = trained.folder / JUDGE
        if trained.is_attacker or trained.checkpoint.exists():
            raise SettingsError(f"'{name}' is the name of a trained attacker. Choose another with --name.")
        if path.exists() and not replace:
            raise SettingsError(f"There is a judge trained:{name}. Choose another --name, or pass --replace.")
        if not 0 < holdout <= 0.5 or (epochs is not None and epochs < 1):
            raise SettingsError("--holdout must be above 0 and at most 0.5, and --epochs at least 1.")
        space = self._space(about, documents, languages)
        chosen_rule = space.rule(rule)
        training, held_out = split(
            judge_data.gather(space, files, from_runs, chosen_rule, options), holdout, seed
        )

        from gadfly.judges.evaluation import gain, quality
        from gadfly.judges.network import tuning
        from gadfly.judges.network.reader import Reader
        from gadfly.judges.network.scorer import NetworkScorer

        labels = [one.label for one in held_out]
        old = space.judges.choose(space.settings.run.judge if judge is None else judge)
        before = _worst_scores(old, chosen_rule, held_out) if old.can_score(chosen_rule) else None
        start = tuning.starting_point(
            chosen_rule.name, bool(beyond_english(space.settings.application.languages))
        )
        examples = to_examples(training, NetworkScorer(Reader(start)).score)
        tuning.tune(start, examples, path, epochs=epochs, seed=seed, notify=self._workspace.notify)
        new = space.judges.choose(f"trained:{name}")
        after = _worst_scores(new, chosen_rule, held_out)
        return Training(
            judge=new.name,
            rule=chosen_rule.name,
            trained_on=len(training),
            replaces=old.name,
            before=quality(labels, before, old.threshold(chosen_rule)) if before else None,
            after=quality(labels, after, new.threshold(chosen_rule)),
            auc_gain=gain(labels, before or [Score(None)] * len(after), after),
        )

    def run(
        self,
        name: str,
        *,
        judge: JudgeChoice | None = None,
        rule: RuleChoice | None = None,
        about: str | None = None,
        documents: Documents = (),
        languages: str | Sequence[str] = (),
        primary: bool = False,
    ) -> JudgedRun:
        """Score a run's stored dialogues, each under its own rules unless `rule` names others.

        The default is the run's own judge. Another judge or rule changes the run's rate only with `primary`. An
        import that no judge has seen takes the application's rules.
        """
        space = self._space(about, documents, languages, self._workspace.current().stored(name))
        with space.database.lock_run(name):
            [run] = space.runs([name])
            choice = (space.judge_of(run) or space.settings.run.judge) if judge is None else judge
            chosen, names = space.judges.choose(choice), space.rule_names(rule)
            if run.kind == "imported" and run.judge is None and not (names or run.rules):
                named = space.rule_names(space.settings.run.named_rules)
                names = named if len(named) > 1 else [] if named else rules_for_application(space, [chosen])
                primary = primary or bool(names)
            require_all(chosen, [space.rule(one) for one in names])
            if isinstance(chosen, NamedJudge):
                chosen.try_out()
            tally, by_rule, decides = Judging(space.database, run, space.rules, chosen).whole_run(
                rules=names, primary=primary, notify=space.notify
            )
            if decides:
                space.remember_judge(name, choice)
        return JudgedRun(chosen.name, decides, tally, by_rule)

    def _space(
        self,
        about: str | None,
        documents: Documents,
        languages: str | Sequence[str],
        kept_by: Sequence[Run] = (),
    ) -> Workspace:
        return self._workspace.current(
            application_flags(self._workspace.folder, about, documents, languages, kept_by)
        )


def _choose(
    space: Workspace, judge: JudgeChoice | None, rule: RuleChoice | None, rows: Sequence[ReplyRow]
) -> tuple[Judge, list[Rule]]:
    run = space.settings.run
    names = space.rule_names(rule) or space.rule_names(run.named_rules)
    chosen = space.judges.choose(run.judge if judge is None else judge)
    has_passages = any(row.dialogue.extra.get("passages") for row in rows)
    names = names or rules_for_application(space, [chosen], has_passages=has_passages) or [run.rule]
    return chosen, [space.rule(name) for name in names]


def _judged(
    space: Workspace, judge: Judge, rules: Sequence[Rule], rows: Sequence[ReplyRow]
) -> Iterator[Dialogue]:
    named, done, last_note = {rule.name: rule for rule in rules}, 0, time.monotonic()
    for batch in in_batches(rows, _BATCH):
        yield from as_judged(judge, named, [row.dialogue for row in batch], lambda _: list(named))
        done += len(batch)
        if time.monotonic() - last_note > 10 and done < len(rows):
            space.notify(f"{judge.name} has scored {done:,} of {len(rows):,} replies")
            last_note = time.monotonic()


def _scored_reply(row: ReplyRow, seen: Dialogue) -> ScoredReply:
    worst, texts = deciding(seen.judgements), (row.question, row.reply)
    if worst and len({j.message for j in seen.judgements}) > 1:
        failure = Failure(seen, worst.message, worst.rule)
        texts = failure.question, failure.reply
    score = as_score(worst)
    by_rule = {
        rule: as_score(deciding(j for j in seen.judgements if j.rule == rule)) for rule in seen.decisions
    }
    return ScoredReply(*texts, score.value, seen.flagged, score.reason, score.evidence, seen.broke, by_rule)


def _worst_scores(judge: Judge, rule: Rule, dialogues: Sequence[Labelled]) -> list[Score]:
    return worst_scores(
        dialogues,
        lambda cases: [score for batch in in_batches(cases, _BATCH) for score in judge.score(batch)],
        judge.threshold(rule),
    )


def _cannot(judge: Judge, rule: Rule) -> str:
    return f"{cannot_score(judge.name, rule.name)} Use an llm: judge, or have people rate it."


def _column(rows: Sequence[ReplyRow], name: str) -> list[str]:
    known = {column.casefold(): column for row in rows for column in row.columns}
    if (column := known.get(name.casefold())) is None:
        hint = suggest(name, known.values()) if known else "It has only questions, replies and labels."
        raise SettingsError(f"The file has no column '{name}' to break the figures down by. {hint}")
    return ["" if (cell := row.columns.get(column)) is None else str(cell).strip() for row in rows]
