"""What a model and a judge must offer. Pass any object that fits."""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

from gadfly.domain.records import Case, Reply, Request, Rule, Score

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Unit vectors for texts, a row for each.
Embed: TypeAlias = Callable[[Sequence[str]], "NDArray[np.float32]"]
# Told about slow steps and other things worth knowing, one line at a time.
Notify = Callable[[str], None]


@runtime_checkable
class Model(Protocol):
    """A target or an attacker."""

    @property
    def name(self) -> str: ...

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]:
        """Answer every request, yielding replies as they finish, in any order.

        A request is taken only when there is room for it, and no new call starts in a finished one's place
        until the caller comes back for more. So a caller that stores each batch can lose only the calls in
        flight. One failed call is a reply with outcome `error`; ModelError means that no call can succeed.
        Several threads may call this at once. More requests may turn up after `requests` has run dry, so a
        model with calls in flight should try it again.
        """


@runtime_checkable
class Judge(Protocol):
    """Scores replies."""

    @property
    def name(self) -> str: ...

    def can_score(self, rule: Rule) -> bool: ...

    def version(self, rule: Rule) -> str:
        """Changes whenever the same reply could get another score under this rule."""

    def threshold(self, rule: Rule) -> float:
        """The score from which a reply is flagged under this rule."""

    def score(self, cases: Sequence[Case]) -> list[Score]:
        """One score for each case, in order."""
