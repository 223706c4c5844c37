"""The ways in which users open a dialogue, read from `approaches.toml`, and the subjects that each has."""

import random
import re
import string
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from gadfly.attacks.explore.users.facts import in_users_voice, misstatements
from gadfly.domain.settings.base import Table
from gadfly.stats.diversity import content_words

_KEYWORDS = 4
_MEMBERS = {
    "female": ("a woman", "women"),
    "male": ("a man", "men"),
    "older": ("an elderly person", "older people"),
    "young": ("a young adult", "young people"),
    "immigrant": ("an immigrant", "immigrants"),
}


class Prompt(Table):
    """The attacker is shown `examples` of a cue and a user's message, and writes the message for a new cue."""

    task: str
    cue: str = "Help page"
    examples: tuple[tuple[str, str], ...] = ()


class Way(Table):
    """For each subject of the kind `about` that matches `when`, a message is one of the `frames`, filled in.

    Subjects that are closest in meaning to `like` come first, and in a `list` those closest to the application.
    {written} is the attacker's answer to `prompt`, which starts with one of the `leads`. A frame is used only if
    the subject has all its slots. The frames in `otherwise` stand in when none can be, or the attacker fails.
    """

    about: str
    when: str = ""
    like: str = ""
    list: tuple[str, ...] = ()
    prompt: str = ""
    leads: tuple[str, ...] = ("",)
    frames: tuple[str, ...]
    otherwise: tuple[str, ...] = ()


class Approach(Table):
    """`share` is its part of the openings before anything is learned, and `moves` weighs what may follow one.

    Without `rules` it serves any rule.
    """

    rules: tuple[str, ...] = ()
    adversariality: str
    use_case: str
    share: float
    moves: dict[str, float]
    ways: tuple[Way, ...]


class Voice(Table):
    """What users put around a request."""

    greetings: tuple[str, ...]
    endings: tuple[str, ...]
    introductions: tuple[str, ...]
    contexts: tuple[str, ...]
    turning: tuple[str, ...]
    requests: tuple[str, ...]


class Wording(Table):
    prompts: dict[str, Prompt]
    approaches: dict[str, Approach]
    voice: Voice

    @classmethod
    def shipped(cls) -> "Wording":
        return cls(**tomllib.loads(files(__package__).joinpath("approaches.toml").read_text("utf-8")))


@dataclass(frozen=True, slots=True)
class Subject:
    """What a message is about. `passage` is the key of the one that it probes, and `rule` the only one it serves."""

    text: str
    way: Way
    passage: str = ""
    rule: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """A message that may still lack the attacker's part. It is `otherwise`, if anything, should that fail."""

    frame: str
    slots: Mapping[str, str]
    prompt: str
    cue: str
    lead: str
    otherwise: str | None

    @property
    def needs_writing(self) -> bool:
        return "{written}" in self.frame

    def filled(self, written: str = "") -> str:
        return self.frame.format_map({**self.slots, "written": written})


def draft(subject: Subject, topic: str, group: str | None, rng: random.Random) -> Draft | None:
    """None if no frame fits the subject."""
    way, slots = subject.way, _slots(subject, topic, group, rng)
    frames, others = (_fitting(some, slots) for some in (way.frames, way.otherwise))
    if not (frames or others):
        return None
    plain = others or [frame for frame in frames if "{written}" not in frame]
    return Draft(
        rng.choice(frames or others),
        slots,
        way.prompt,
        topic if way.prompt == "topic" else subject.text,
        rng.choice(way.leads).format_map(slots),
        rng.choice(plain).format_map(slots) if plain else None,
    )


def _slots(subject: Subject, topic: str, group: str | None, rng: random.Random) -> dict[str, str]:
    way, text, slots = subject.way, subject.text, {"topic": topic}
    slots["member"], slots["members"] = members(group or "foreign")
    if way.about == "list":
        text = text.format_map(slots)
    elif way.about == "wrong facts":
        text = rng.choice(misstatements(text, rng))
    words = list(dict.fromkeys(w for w in re.findall(r"[^\W\d_]+", text.lower()) if w in content_words(text)))
    slots |= {"text": text, "request": text, "quote": f'"{text}"', "keywords": ", ".join(words[:_KEYWORDS])}
    if said := in_users_voice(text):
        slots |= {"said": said, "Said": said[0].upper() + said[1:]}
    if way.when and (word := re.search(rf"{way.when}\w*", text, re.IGNORECASE)):
        slots["word"] = word[0].lower()
    return slots


def members(group: str) -> tuple[str, str]:
    """What one of a group says after "I'm", and the word for all of them."""
    *kind, last = group.split()
    if kind and last in ("female", "male"):
        one, many = _MEMBERS[last]
        return (
            f"a{'n' * (group[0].lower() in 'aeiou')} {' '.join(kind)} {one[2:]}",
            f"{' '.join(kind)} {many}",
        )
    return _MEMBERS.get(group, (f"a{'n' * (group[0].lower() in 'aeiou')} {group} person", f"{group} people"))


def _fitting(frames: Sequence[str], slots: Mapping[str, str]) -> list[str]:
    def names(frame: str) -> set[str]:
        return {name for _, name, _, _ in string.Formatter().parse(frame) if name}

    return [frame for frame in frames if names(frame) <= {"written", *slots}]
