"""Who may do what. The web app asks before every request, and the panel again inside each change."""

import hashlib
from enum import Enum, auto

from gadfly.domain.settings.study import StudySettings
from gadfly.domain.study import Person, Purpose, Role


class Anyone(Enum):
    """The ways in that need no role."""

    VISITOR = auto()
    SIGNED_IN = auto()
    CONSENTING = auto()


# Each area is a blueprint of the web app. An area that is not listed here is closed to everyone.
AREAS: dict[str, Anyone | Role] = {
    "auth": Anyone.VISITOR,
    "consent": Anyone.SIGNED_IN,
    "account": Anyone.CONSENTING,
    "red_teamer": Role.RED_TEAMER,
    "rater": Role.RATER,
    "arbitrator": Role.ARBITRATOR,
    "lead": Role.LEAD,
}

PURPOSES = {Role.RATER: (Purpose.RATING, Purpose.COMPARISON), Role.ARBITRATOR: (Purpose.ARBITRATION,)}


def role_for(purpose: Purpose) -> Role:
    return Role.ARBITRATOR if purpose is Purpose.ARBITRATION else Role.RATER


def consent_version(settings: StudySettings) -> str:
    return hashlib.sha256(" ".join(settings.consent.split()).encode()).hexdigest()[:16]


def has_consented(person: Person, settings: StudySettings) -> bool:
    return person.consent == consent_version(settings)


def allows(person: Person | None, need: Anyone | Role | None, settings: StudySettings) -> bool:
    if need is Anyone.VISITOR:
        return True
    if need is None or person is None or person.disabled:
        return False
    if need is Anyone.SIGNED_IN:
        return True
    return has_consented(person, settings) and (need is Anyone.CONSENTING or need in person.roles)
