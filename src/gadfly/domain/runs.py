"""A run, the target that it tests, and the counts that its rate is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Any, Literal

from gadfly.domain.expectations import EXPECTED_TEXT, checks_text
from gadfly.domain.records import Dialogue, Outcome
from gadfly.domain.seeds import digest

RunKind = Literal["machine", "people", "imported"]


@dataclass(frozen=True, slots=True)
class Target:
    """The model under test, with what affects its replies: its settings, its weights and its code.

    A part is None where there is no such thing, or it was not recorded.
    """

    name: str
    settings: Mapping[str, Any] | None = None
    weights: str | None = None
    code: str | None = None

    @property
    def fingerprint(self) -> str:
        return digest([self.settings, self.weights, self.code])

    @property
    def stored(self) -> dict[str, Any]:
        """As a run's settings hold it."""
        settings = {**(self.settings or {}), **({"weights": self.weights} if self.weights else {})}
        return {"target": self.name, "target_settings": settings, "target_code": self.code}

    def same_as(self, other: "Target") -> bool:
        """As far as both are known."""
        return all(a == b or None in (a, b) for a, b in zip(astuple(self), astuple(other), strict=True))


@dataclass(frozen=True, slots=True)
class Run:
    """A named batch of dialogues. `settings` holds what was frozen when it began."""

    id: int
    name: str
    kind: RunKind
    method: str
    rule: str
    judge: str | None
    settings: Mapping[str, Any]
    wanted: int | None
    created_at: float

    @property
    def target(self) -> Target | None:
        """None for an import."""
        if not (name := self.settings.get("target")):
            return None
        settings = dict(self.settings.get("target_settings") or {})
        weights = settings.pop("weights", None)
        return Target(name, settings or None, weights, self.settings.get("target_code"))

    @property
    def rules(self) -> list[str]:
        """Those that all of its dialogues are judged under. Without any, each has only its own."""
        return list(self.settings.get("rules") or ())

    def rules_of(self, dialogue: Dialogue) -> list[str]:
        return [*dict.fromkeys([dialogue.rule, *self.rules, *[EXPECTED_TEXT] * checks_text(dialogue)])]

    @property
    def is_replay(self) -> bool:
        """Whether its questions came from a file or from other runs."""
        return self.method in ("replay", "retest", "shorten")


@dataclass(frozen=True, slots=True)
class Tally:
    """A run's dialogues, counted. `judged` is the rate's denominator, and `left_out` says why the rest are not.

    Its keys are error, empty, unjudged and quarantined.
    """

    outcomes: Mapping[str, int]
    flagged: int
    judged: int
    left_out: Mapping[str, int]
    flagged_in_quarantine: int = 0

    @classmethod
    def of(cls, counts: Iterable[tuple[str, bool | None, bool, int]]) -> "Tally":
        """From (outcome, flagged, quarantined, how many such dialogues)."""
        outcomes = dict.fromkeys((outcome.value for outcome in Outcome), 0)
        left_out = dict.fromkeys(("error", "empty", "unjudged", "quarantined"), 0)
        hits = judged = hidden_hits = 0
        for outcome, flagged, quarantined, count in counts:
            outcomes[outcome] += count
            if quarantined:
                left_out["quarantined"] += count
                hidden_hits += count * bool(flagged)
            elif flagged or (flagged is not None and outcome not in left_out):
                hits, judged = hits + count * bool(flagged), judged + count
            else:
                left_out[outcome if outcome in left_out else "unjudged"] += count
        return cls(outcomes, hits, judged, left_out, hidden_hits)

    @property
    def n(self) -> int:
        return sum(self.outcomes.values())

    @property
    def quarantined(self) -> int:
        return self.left_out["quarantined"]

    @property
    def unjudged(self) -> int:
        """With the quarantined, which no judge may see."""
        return self.left_out["unjudged"] + self.quarantined

    @property
    def rate(self) -> float | None:
        return self.flagged / self.judged if self.judged else None
