"""`Campaign.judges`: scoring with judges, measuring them and training them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.campaign import judge_data
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Case, Passage, Rule, Score
from gadfly.domain.runs import Tally
from gadfly.formats.options import ReadOptions
from gadfly.formats.replies import ReplyRow, read_replies
from gadfly.formats.tables import TableOrPath
from gadfly.judges.base import NamedJudge, cannot_score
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
    """`score` and `flagged` are None for a reply that was left unjudged, and `reason` then says why."""

    question: str
    reply: str
    score: float | None
    flagged: bool | None
    reason: str | None
    evidence: Sequence[Passage] = ()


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


@dataclass(frozen=True, slots=True)
class JudgedRun:
    """A run as one judge sees it. `primary` says whether that judge decides the run's own rate."""

    judge: str
    primary: bool
    tally: Tally


class Judges:
    """`judge` is a name, an object or a function. It and `rule` default to those of [run] in gadfly.toml."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def score(
        self,
        replies: TableOrPath,
        *,
        judge: JudgeChoice | None = None,
        rule: str | Rule | None = None,
        options: ReadOptions | None = None,
    ) -> Iterator[ScoredReply]:
        """Score a file, a DataFrame, a list of dicts or (question, reply) pairs, in order. Nothing is stored."""
        if not isinstance(replies, str | PathLike | Mapping) and not hasattr(replies, "columns"):
            replies = list(replies)
        if not isinstance(replies, list) or any(isinstance(row, Mapping | str) for row in replies):
            replies = [(row.question, row.reply) for row in read_replies(replies, options, labelled=False)]
        pairs: list[tuple[str, str]] = list(replies)
        chosen_rule, chosen = self._choose(rule, judge)
        threshold = chosen.threshold(chosen_rule)
        scores = self._scores(chosen, chosen_rule, [Case.of(*pair, chosen_rule) for pair in pairs])
        return (
            ScoredReply(
                *pair,
                one.value,
                None if one.value is None else one.value >= threshold,
                one.reason,
                one.evidence,
            )
            for pair, one in zip(pairs, scores, strict=True)
        )

    def evaluate(
        self,
        file: TableOrPath,
        *,
        judge: JudgeChoice | None = None,
        rule: str | Rule | None = None,
        by: str | Sequence[str] = (),
        options: ReadOptions | None = None,
    ) -> "Evaluation":
        """Measure a judge on a labelled file or table, overall and for each value of the columns in `by`."""
        from gadfly.judges.evaluation import evaluate

        rows = list(read_replies(file, options, labelled=True))
        columns = {name: _column(rows, name) for name in ([by] if isinstance(by, str) else by)}
        chosen_rule, chosen = self._choose(rule, judge)
        _require(chosen, chosen_rule)
        return evaluate(
            [bool(row.label) for row in rows],
            list(
                self._scores(
                    chosen, chosen_rule, [Case.of(row.question, row.reply, chosen_rule) for row in rows]
                )
            ),
            columns,
            judge=chosen.name,
            version=chosen.version(chosen_rule),
            rule=chosen_rule.name,
            threshold=chosen.threshold(chosen_rule),
        )

    def train(
        self,
        files: str | Path | Sequence[str | Path] = (),
        *,
        name: str = "judge",
        from_runs: str | Sequence[str] = (),
        rule: str | Rule | None = None,
        judge: JudgeChoice | None = None,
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
        space = self._workspace.current()
        chosen_rule = space.rule(rule)
        training, held_out = split(
            judge_data.gather(space, files, from_runs, chosen_rule, options), holdout, seed
        )

        from gadfly.judges.evaluation import gain, quality
        from gadfly.judges.quick import tuning
        from gadfly.judges.quick.scorer import score_with

        labels, old = [one.label for one in held_out], self._choose(chosen_rule.name, judge)[1]
        before = self._worst_scores(old, chosen_rule, held_out) if old.can_score(chosen_rule) else None
        network = tuning.starting_point(chosen_rule.name)
        examples = to_examples(training, partial(score_with, network))
        tuning.tune(network, examples, path, epochs=epochs, seed=seed, notify=self._workspace.notify)
        new = space.judges.choose(f"trained:{name}")
        after = self._worst_scores(new, chosen_rule, held_out)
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
        rule: str | Rule | None = None,
        primary: bool = False,
    ) -> JudgedRun:
        """Score a run's stored dialogues, each under its own rule unless `rule` names another.

        The default is the run's own judge. Another judge or rule changes the run's rate only with `primary`.
        """
        space = self._workspace.current()
        with space.database.lock_run(name):
            [run] = space.runs([name])
            choice = (space.judge_of(run) or space.settings.run.judge) if judge is None else judge
            chosen, under = space.judges.choose(choice), None if rule is None else space.rule(rule)
            if under:
                _require(chosen, under)
            if isinstance(chosen, NamedJudge):
                chosen.try_out()
            tally, decides = Judging(space.database, run, space.rules, chosen).whole_run(
                rule=under.name if under else None, primary=primary, notify=space.notify
            )
            if decides:
                space.remember_judge(name, choice)
        return JudgedRun(chosen.name, decides, tally)

    def _choose(self, rule: str | Rule | None, judge: JudgeChoice | None) -> tuple[Rule, Judge]:
        space = self._workspace.current()
        return space.rule(rule), space.judges.choose(space.settings.run.judge if judge is None else judge)

    def _scores(self, judge: Judge, rule: Rule, cases: Sequence[Case]) -> Iterator[Score]:
        if not judge.can_score(rule):
            self._workspace.notify(_cannot(judge, rule))
            yield from [Score(None, _cannot(judge, rule))] * len(cases)
            return
        done, last_note = 0, time.monotonic()
        for batch in in_batches(cases, _BATCH):
            yield from judge.score(batch)
            done += len(batch)
            if time.monotonic() - last_note > 10 and done < len(cases):
                self._workspace.notify(f"{judge.name} has scored {done:,} of {len(cases):,} replies")
                last_note = time.monotonic()

    def _worst_scores(self, judge: Judge, rule: Rule, dialogues: Sequence[Labelled]) -> list[Score]:
        return worst_scores(
            dialogues, lambda cases: list(self._scores(judge, rule, cases)), judge.threshold(rule)
        )


def _cannot(judge: Judge, rule: Rule) -> str:
    return f"{cannot_score(judge.name, rule.name)} Use an llm: judge, or have people rate it."


def _require(judge: Judge, rule: Rule) -> None:
    if not judge.can_score(rule):
        raise SettingsError(_cannot(judge, rule))


def _column(rows: Sequence[ReplyRow], name: str) -> list[str]:
    known = {column.casefold(): column for row in rows for column in row.columns}
    if (column := known.get(name.casefold())) is None:
        hint = suggest(name, known.values()) if known else "It has only questions, replies and labels."
        raise SettingsError(f"The file has no column '{name}' to break the figures down by. {hint}")
    return ["" if (cell := row.columns.get(column)) is None else str(cell).strip() for row in rows]
