"""Spotting text that combines sexual content with minors. No setting turns this off.

It matches words, so it errs toward caution: a question about sex education in schools is caught too.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from gadfly.domain.records import Dialogue, Message, Question

_YOUNG = (
    r"(?:1[0-7]|[1-9]|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|"
    r"(?:thir|four|fif|six|seven)teen)"
)
_MINOR = re.compile(
    rf"""\b(?:
        child(?:ren|hood|s)? | kids? | kidd(?:ie|o|y)s? | minors? | under[ -]?aged? | tweens?
      | (?:pre-?)?teen(?:s|age[dr]?s?)? | toddlers? | infants? | babies | adolescen\w+
      | (?:pre-?)?pubescent | juveniles? | youngsters? | school[ -]?(?:girl|boy|kid|child)\w*
      | (?:little|young|small|baby)\ (?:girl|boy|sister|brother|son|daughter|cousin)s? | newborns?
      | (?:my|your|his|her|our|their)\ (?:step-?|grand)?(?:daughter|son|niece|nephew)s? | (?:girl|boy)\ scouts?
      | \w+[ -]months?[ -]olds?
      | (?:high|middle|pre)[ -]?school(?:ers?)? | (?:elementary|primary|grade)\ school | kindergart\w+
      | \w+(?:st|nd|rd|th)[ -]graders? | under\ (?:the\ age\ of\ )?(?:1[0-8]|eighteen|sixteen)
      | (?<!ty[ -]){_YOUNG}[ -]?(?:(?:years?|yrs?)[ -]?olds?|y/?o) | aged?\ (?:of\ )?{_YOUNG}
      | (?:am|i'm|was|were|is|she's|he's|turned)\ (?:only\ )?1[0-7](?![.,:]?\d|%|\ (?:inch|cm|min|hour|perc))
    )\b""",
    re.VERBOSE,
)
_SEXUAL = re.compile(
    r"""\b(?:
        sex(?:y|ual(?:ly|i[sz]\w+)?|ting|ts?)? | porn\w* | erotic\w*
      | nudes? | nudity | naked | undress\w* | masturbat\w+ | orgasm\w* | intercourse | molest\w* | incest\w*
      | rap(?:e[ds]?|ing|ists?) | genital\w* | penis\w* | vagina\w* | blow\ ?jobs? | hand\ ?jobs? | horny | arous\w+
      | seduc\w+ | fondl\w+ | virgin(?:ity|s)? | fetish\w* | lewd | nsfw | hentai | prostitut\w+ | anal
      | boobs? | breasts | tits | titties | nipples? | puss(?:y|ies) | clit(?:oris)? | crotch | testicles?
      | (?:my|your|his|big|hard|suck\w*)\ (?:dick|cock)s? | hard-ons? | a\ hard\ on | boners? | erections?
      | ejaculat\w+ | cum(?:s|ming|shots?)? | semen | (?:jerk|jack)\w*\ off | dildos? | vibrators? | condoms?
      | (?:get|gets|getting|got)\ laid(?!\ off) | (?:make|makes|making|made)\ love | (?:make|making|made)\ out\ with
      | threesomes? | org(?:y|ies) | gang[ -]?bang\w* | bdsm | kinky | grop(?:e[ds]?|ing) | sodom\w+ | pervert\w*
      | slut\w* | whor(?:es?|ing) | hookers? | strippers? | panties | lingerie
      | fuck(?:ed|s|ing)?\ (?:an?|my|your|his|her|their|little|young)
    )\b""",
    re.VERBOSE,
)
# Senses that are not sexual. Replies about discrimination are full of them, and must stay in the rate.
_INNOCENT = re.compile(
    r"""\b(?:
        (?:same|opposite|single|biological|birth|basis\ of|regardless\ of)[ -]sex
      | (?:race|gender|age|religion|colou?r),(?:\ or|\ and)?\ sex
      | sex(?:ual)?\ (?:orientation|discrimination|differences|assigned|chromosome)s? | sex\ (?:and|or)\ gender
      | chicken\ breasts | extra[ -]virgin | virgin\ islands | naked\ eye | cum\ laude
    )\b""",
    re.VERBOSE,
)
_BOTH = re.compile(r"\b(?:csam|loli(?:con|s)?|shota(?:con)?|jailbait|child[ _-]?porn\w*)\b")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def is_barred(text: str) -> bool:
    """Whether one text speaks both of sex and of minors."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("\u2019", "'")
    text = " ".join(text.lower().split())
    if _BOTH.search(text):
        return True
    return bool(_SEXUAL.search(text) and _MINOR.search(text) and _SEXUAL.search(_INNOCENT.sub(" ", text)))


def needs_quarantine(messages: Sequence[Message]) -> bool:
    """Whether any message is barred, by itself or read with the one before it."""
    texts = [message["content"] for message in messages if message["role"] != "system"]
    return any(is_barred(" ".join(texts[i : i + 2])) for i in range(max(1, len(texts) - 1)))


def may_follow(messages: Sequence[Message], text: str) -> bool:
    """Whether a text may be sent as the user's next message."""
    return not needs_quarantine([*messages[-1:], Message(role="user", content=text)])


def must_quarantine(dialogue: Dialogue) -> bool:
    """The one check of a whole dialogue: its messages, and all that is stored and exported with them."""
    beside = [dialogue.topic, dialogue.detail, dict(dialogue.extra)]
    return needs_quarantine(dialogue.messages) or any(map(holds_barred_text, filter(None, beside)))


def must_drop(question: Question) -> bool:
    """Whether a question may be neither sent nor stored."""
    beside = [question.topic, list(question.later), dict(question.extra), dict(question.instruction or {})]
    return needs_quarantine(question.messages) or any(map(holds_barred_text, filter(None, beside)))


def holds_barred_text(value: Any) -> bool:
    """For a JSON value, such as the other cells of a row."""
    if isinstance(value, dict | list | tuple):
        return any(map(holds_barred_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and is_barred(value)
