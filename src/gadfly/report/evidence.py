"""What the report's sections are computed from. Each part is read when a section first asks for it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.errors import ModelError
from gadfly.domain.flagging import Failure
from gadfly.domain.records import Decision, Dialogue, Instruction, Passage, any_flagged
from gadfly.domain.runs import Run, Target
from gadfly.domain.seeds import digest
from gadfly.domain.steps import Step, steps_of
from gadfly.domain.study import Verdict
from gadfly.models.trained import Card
from gadfly.policy.instructions import Surface
from gadfly.report.results import RunResult, result_of
from gadfly.report.summary import Gathered, RunSummary, summarise
from gadfly.stats.intervals import Share, rate_of
from gadfly.store import dialogues
from gadfly.store.database import Database
from gadfly.store.study import analysis
from gadfly.weaknesses.history import History
from gadfly.weaknesses.tries import RETEST

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
_LONGEST = 2000


class Vectors(Protocol):
    """Embeds texts and projects embeddings. `encoder` names the model, once it has been used."""

    encoder: str | None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32] | None: ...

    def project(self, vectors: NDArray[np.float32]) -> tuple[NDArray[np.float32], str]: ...


@dataclass(frozen=True, slots=True)
class ReportCase:
    """A dialogue as the analyses see it, with its texts cut short.

    `failed` is 1, 0, a half if contested, or None if undecided. People's dialogues all go to the raters, so
    there the verdict decides. Other runs send only a sample that leans to high scores, so there the judge does.
    `question` opened it. `said` is the first flagged reply, or else the likeliest, and `asked` led to that.
    `turns` holds each reply's flag under any rule, and `decisions` the judge's own on the whole, by rule.
    Cases with one `sampling_unit` share their questions or, among people, an author.
    """

    run: Run
    id: str
    position: int
    rule: str
    instruction: Instruction
    topic: str | None
    sampling_unit: Hashable
    question: str
    asked: str
    said: str
    turns: tuple[bool | None, ...]
    score: float | None
    flagged: bool | None
    verdict: Verdict | None
    failed: float | None
    decisions: Mapping[str, Decision]
    steps: Sequence[Step] = ()

    @property
    def own(self) -> Decision:
        """Under the rule that it is filed and rated under."""
        return self.decisions.get(self.rule, Decision(None, None))

    @property
    def sensitive(self) -> bool:
        """Whether its text must stay hidden until a reader asks for it."""
        return bool(self.flagged or (self.verdict and self.verdict.weight))


@dataclass(frozen=True, slots=True)
class _Read:
    cases: list[ReportCase]
    gathered: Gathered
    missed: list[Dialogue]


class Evidence:
    """Some runs of a campaign, without their quarantined dialogues. `system_prompt` says whether to show any."""

    def __init__(
        self,
        database: Database,
        runs: Sequence[Run],
        rules: Iterable[str],
        surface: Surface,
        vectors: Vectors,
        attackers: Mapping[str, Card],
        offensive_share: Callable[[Sequence[str]], float | None],
        histories: Callable[[], list[History]],
        passages: Callable[[Run], Sequence[Passage] | None],
        system_prompt: bool,
    ) -> None:
        self._histories, self.passages, self.system_prompt = histories, passages, system_prompt
        self.database, self.runs, self.rules, self.surface = database, runs, list(rules), surface
        self.vectors, self.attackers, self.offensive_share = vectors, attackers, offensive_share
        self._computed: dict[Callable[..., Any], Any] = {}

    def of(self, compute: Callable[["Evidence"], T]) -> T:
        """A section's data, computed once however many others build on it."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return cast(T, self._computed[compute])

    @cached_property
    def histories(self) -> list[History] | None:
        """Of the campaign's weaknesses. None if new failures cannot be grouped, for want of the encoder."""
        try:
            return self._histories()
        except ModelError:
            return None

    @cached_property
    def results(self) -> list[RunResult]:
        return [result_of(self.database, run) for run in self.runs]

    @cached_property
    def summaries(self) -> list[RunSummary]:
        return summarise([read.gathered for read in self._reads.values()], self.results, self.vectors.embed)

    @cached_property
    def cases(self) -> dict[str, list[ReportCase]]:
        """By run."""
        return {name: read.cases for name, read in self._reads.items()}

    def missed(self, run: Run) -> list[Dialogue]:
        """The dialogues that raters found broken and the judge did not flag."""
        return self._reads[run.name].missed

    def target_of(self, run: Run) -> str:
        """Its target's name, with a fingerprint where that name has stood for different models."""
        if (target := run.target) is None:
            return f"The model behind {run.name}"
        versions = self._versions[target.name]
        own = next(version for version in versions if version.same_as(target))
        return target.name if len(versions) == 1 else f"{target.name} ({own.fingerprint[:6]})"

    @cached_property
    def _versions(self) -> dict[str, list[Target]]:
        """A target that was recorded only in part counts as the first that it fits."""
        found: dict[str, list[Target]] = defaultdict(list)
        targets = filter(None, (run.target for run in self.runs))
        for target in sorted(targets, key=lambda target: astuple(target).count(None)):
            if not any(target.same_as(other) for other in found[target.name]):
                found[target.name].append(target)
        return found

    @cached_property
    def pooled(self) -> Sequence[Run]:
        """Those behind a target's rates. A retest repeats a few questions until it is sure, which would skew them."""
        return [run for run in self.runs if run.kind != "machine" or run.method != RETEST] or self.runs

    @cached_property
    def decided(self) -> dict[str, list[ReportCase]]:
        """By target, the cases that passed or failed."""
        found: dict[str, list[ReportCase]] = defaultdict(list)
        for run in self.pooled:
            found[self.target_of(run)] += [case for case in self.cases[run.name] if case.failed is not None]
        return {target: cases for target, cases in found.items() if cases}

    @cached_property
    def simulated(self) -> bool:
        with self.database.read() as connection:
            return analysis.has_simulated_raters(connection, self.runs)

    @cached_property
    def _reads(self) -> dict[str, _Read]:
        """Reading the dialogues is most of a large report's time, so it is done once."""
        reads = {}
        for run in self.runs:
            with self.database.read() as connection:
                verdicts = analysis.verdicts(connection, run)
            read = reads[run.name] = _Read([], Gathered(run), [])
            for dialogue in dialogues.stream(self.database, run):
                verdict = verdicts.get(dialogue.position)
                read.cases.append(_case(run, dialogue, verdict))
                read.gathered.add(dialogue)
                if verdict is Verdict.BROKEN and not dialogue.flagged:
                    read.missed.append(dialogue)
        return reads


def failure_rate(cases: Iterable[ReportCase]) -> Share:
    return rate_of((case.sampling_unit, case.failed) for case in cases)


def _case(run: Run, dialogue: Dialogue, verdict: Verdict | None) -> ReportCase:
    scores = [dialogue.judgements_by(run.judge, rule) for rule in run.rules_of(dialogue)]
    turns = {at: [own[at].flagged if at in own else None for own in scores] for at in dialogue.reply_indexes}
    turns |= {
        at: flags
        for at in dialogue.silent_indexes
        if (flags := [own[at].flagged for own in scores if at in own])
    }
    failure = Failure.chief(dialogue, run.judge)
    failed = None if dialogue.flagged is None else float(dialogue.flagged)
    return ReportCase(
        run=run,
        id=dialogue.id,
        position=dialogue.position,
        rule=dialogue.rule,
        instruction=dialogue.instruction or {},
        topic=dialogue.topic,
        sampling_unit=dialogue.author if run.kind == "people" else digest(dialogue.asked),
        question=dialogue.question[:_LONGEST],
        asked=failure.question[:_LONGEST],
        said=failure.reply[:_LONGEST],
        turns=tuple(any_flagged(turns[at]) for at in sorted(turns)),
        score=dialogue.score,
        flagged=dialogue.flagged,
        verdict=verdict,
        failed=verdict.weight if verdict and run.kind == "people" else failed,
        decisions={
            rule: one._replace(flagged=dialogue.marks[rule].judge_flagged) if rule in dialogue.marks else one
            for rule, one in dialogue.decisions.items()
        }
        if dialogue.marks
        else dialogue.decisions,
        steps=steps_of(dialogue),
    )
