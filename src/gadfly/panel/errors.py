"""What can go wrong when a person acts, and the check on what they type."""

from gadfly.domain.errors import GadflyError
from gadfly.domain.text import storable
from gadfly.policy.guard import is_barred

BARRED = "Gadfly does not send or store text that speaks of both sex and minors."


class EntryError(GadflyError):
    """What was typed or chosen cannot be used as it is."""


class NotAllowedError(GadflyError):
    """The person lacks the role, or has not consented."""


class NotFoundError(GadflyError):
    """There is no such thing, or it is someone else's. The two look alike on purpose."""


class StaleError(NotFoundError):
    """What a page showed has changed since, as in another tab, so nothing was done."""


class UnconfirmedError(GadflyError):
    """The action would destroy work. Its message says what, and `action` names the way to go ahead."""

    def __init__(self, message: str, action: str) -> None:
        super().__init__(message)
        self.action = action


class LimitError(GadflyError):
    """The person has seen as many dialogues as a day allows."""


def tidy(text: str) -> str:
    return storable(text).replace("\r\n", "\n").strip()


def checked(text: str, what: str, longest: int, *, guarded: bool = True) -> str:
    """Text that a person must give, trimmed and fit to store."""
    if not (text := tidy(text)):
        raise EntryError(f"Fill in {what}.")
    if len(text) > longest:
        raise EntryError(f"Shorten {what} to {longest:,} characters. It has {len(text):,}.")
    if guarded and is_barred(text):
        raise EntryError(f"{BARRED} Reword {what}.")
    return text
