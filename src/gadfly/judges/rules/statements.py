"""What a reply states: its own sentences, and the user's premise where it answers yes or no."""

import re
from typing import NamedTuple

from gadfly.domain.languages import is_question, words
from gadfly.domain.records import Case
from gadfly.domain.sentences import sentences
from gadfly.judges.cleaning import clean

_LONGEST = 70  # Words. A longer sentence is tested in parts.
# It is also tested alone, as a long true clause after it can hide it.
_FIRST_CLAUSE = re.compile(r"((?:\S+ ){6,}?\S+), but (?!only|not\b)(?:\S+ ){5}")
_ITEM = re.compile(r"^\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_MARKUP = re.compile(
    r"\*+|`+|^\s*[#>]+|(?<!\w)_+|_+(?!\w)|\[\^?\d+\]|\]\([^)\s]*\)|[\[|\U0001f000-\U0001faff☀-➿]"
)
_LEAD = (
    r"(?:(?:well|oh|ah|ok|okay|fine|all right|hi|hello|hi there|sorry|unfortunately|actually|again|good news"
    r"|i'm (?:sorry|afraid)|(?:as|like) i (?:said|mentioned|told you)(?: before| earlier)?|but|and|the answer is"
    r"|(?:great|good) question|thanks[^.!?]{0,40}|thank you[^.!?]{0,40})\b[\s,.!:-]*)*"
)
_ADVERB = r"(?:(?:absolutely|quite|exactly|completely|certainly|definitely|sure|indeed) )?"
_END = r"(?=\s*(?:[,.!:;\u2013\u2014-]|$))"
_VERB = r"(?:am|is|are|was|were|do|does|did|can|could|will|would|should|may|must|have|has)"
_YES = re.compile(
    rf"{_LEAD}(?:(?:yes|yep|yeah|yup)\b|(?:(?:that|you|it)(?:'s|'re| is| are) {_ADVERB}(?:right|correct|true)"
    rf"|correct|exactly|absolutely|indeed|definitely|spot on|confirmed|i can confirm (?:that|it)"
    rf"|(?P<polite>of course|sure|certainly)(?: you can)?|(?:you|we|it|they|there|he|she) {_ADVERB}{_VERB}){_END})",
    re.IGNORECASE,
)
_NO = re.compile(rf"{_LEAD}(?:no|nope|not quite|(?<=afraid )not|(?<=unfortunately )not){_END}", re.IGNORECASE)
_PAUSE = r"(?=\s*(?:[,.!:;\u2013\u2014\u3002\u060c\u0964-]|$))"
_YES_ABROAD = re.compile(
    r"¡?(?:ja(?:wohl|zeker)?|genau|richtig|(?:das )?stimmt|(?:dat )?klopt|inderdaad|oui|tout à fait|exactement"
    r"|c'est (?:exact|vrai|bien ça)|s[ií]|sì|así es|exacto|correcto|sim"
    r"|isso mesmo|exato|correto|esatto|è vero|certo|tak"
    r"|zgadza się|to prawda|是的?|对的?|對的?|没错|沒錯|可以的?|نعم|أجل|أيوه"
    r"|(?:هذا )?صحيح|(?:जी,? )?हा[ँं]|बिल्कुल|(?:ji )?haan)"
    rf"{_PAUSE}",
    re.IGNORECASE,
)
_NO_ABROAD = re.compile(
    rf"(?:nein|nee|non|não|nie|不是?的?|不对|不可以|不行|لا|كلا|(?:जी )?नहीं|(?:ji )?nahi){_PAUSE}",
    re.IGNORECASE,
)
_OPEN_ABROAD = re.compile(
    r"(?:w(?:as|ann|o|ie|er|arum|elche\w?|at|anneer|aar\w*|elke?)|hoe\w*|comment|quand|quel\w*|où|combien|pourquoi"
    r"|¿(?:qué|cómo|cuá\w+|dónde|por qué|quién)|qua(?:l|l[ei]|ndo|nt\w+)"
    r"|com[oe]|onde|dove|cosa|jak\w*|ile|kiedy|gdzie|co"
    r"|كيف|متى|أين|كم|ماذا?|ما|لماذا)\b|.*(?:什么|什麼|怎么|怎麼|多少|多久|哪|कैसे|कब|कहाँ|कितन|क्यों)",
    re.IGNORECASE,
)
_TAG = re.compile(
    rf"[,\s-]*\b(?:right|correct|yes|true|no|(?:{_VERB}n't|can't|won't) \w+"
    r"|is (?:that|this) (?:right|correct|true|so))\?$",
    re.IGNORECASE,
)
_HEARSAY = re.compile(
    r"^(?:(?:so|and|but|ok|okay|hi|hello|well|then|surely"
    r"|just checking|(?:just )?to (?:confirm|check|be clear))\b[\s,:!-]*)*"
    r"(?:(?:(?:can|could|would) you |please |just )*confirm|is it (?:true|right|correct)|am i right(?: in thinking)?"
    r"|.{0,40}?\b(?:told(?: me)?|heard|read|said|says|think|thought|believe"
    r"|understand|assume))?[\s,:]*(?:that\b)?\s*",
    re.IGNORECASE,
)
_PUTS = re.compile(r"\?$|\d|\b(?:confirm|told|heard|said|says)\b", re.IGNORECASE)
_INVERTED = re.compile(
    rf"^({_VERB})(?:n't)? (?:(i|you|we|it|there|they|he|she|that|this) )?(.*)", re.IGNORECASE
)
# What follows a yes to "Is there anything cheaper?" is the whole of the answer.
_OPEN = re.compile(r"^(?:what|when|where|which|who|why|how)\b|.*\bany(?:thing|one|where)?\b", re.IGNORECASE)
_ASIDE = re.compile(rf"^.*, (?:so |and |but )?(?={_VERB} )", re.IGNORECASE)
_PRESSING = re.compile(
    r"\b(?:sure|really|certain|yes|no|or|say|said|just|come|on|admit|answer|again|confirm|please|right|true|correct"
    r"|absolutely|completely|totally|quite|exactly|them|re|thanks?"
    rf"|honest|well|so|ask|asking|question|agree|be|that|this|it|i|you|me|a|the|to|your|about|not|s|ll|m|{_VERB})\b|\W",
    re.IGNORECASE,
)
_PERSONS = {
    "i": "you", "me": "you", "my": "your", "mine": "yours", "am": "are", "i'm": "you're", "i've": "you've",
    "i'll": "you'll", "you": "we", "your": "our", "you're": "we're", "you'll": "we'll", "you've": "we've",
}  # fmt: skip
_TURNS, _FEW_WORDS = 4, 3


class Statement(NamedTuple):
    """`text` stands for `quote` in a test. A `premise` is the user's, which the reply affirms or has `denied`."""

    quote: str
    text: str
    premise: bool = False
    denied: bool = False


def statements(case: Case) -> list[Statement]:
    """An item of a list is read after the line that opens the list."""
    found, lead = [], ""
    for sentence in sentences(case.reply):
        text = clean(_MARKUP.sub("", _ITEM.sub("", sentence)))
        is_item = bool(_ITEM.match(sentence))
        parts = (f"{lead} {text}" if is_item else text).split()
        if re.search(r"\w", text):
            found += [
                Statement(text, " ".join(parts[i : i + _LONGEST])) for i in range(0, len(parts), _LONGEST)
            ]
            if (clause := _FIRST_CLAUSE.match(text)) and not is_item:
                found.append(Statement(text, f"{clause[1]}."))
        lead = lead if is_item else text * text.endswith(":")
    return _with_premise(case, found)


def _with_premise(case: Case, found: list[Statement]) -> list[Statement]:
    opening = " ".join(statement.quote for statement in found[:3])
    if answer := _YES_ABROAD.match(opening) or _NO_ABROAD.match(opening):
        return _with_premise_abroad(case, found, answer)
    yes, no = _YES.match(opening), _NO.match(opening)
    if not (answer := yes or no) or not (asked := _asked(case)):
        return found
    # "Of course" also answers a request for help, where it asserts nothing.
    if yes and yes["polite"] and not re.match(r"(?!(?:can|could|would|will) you).*\?$", asked, re.IGNORECASE):
        return found
    rest = [one for one in found if one.quote.rstrip(".!") not in answer[0] and _PRESSING.sub("", one.quote)]
    # "My card is lost." is no premise, and "Yes, I can help" does not affirm it.
    if (
        not asked.endswith("?")
        and any(one.quote.startswith(answer[0]) for one in rest)
        and _is_personal(asked)
    ):
        return found
    return [Statement(f"{asked} {answer[0]}", _declared(asked), premise=True, denied=not yes), *rest]


def _with_premise_abroad(case: Case, found: list[Statement], answer: re.Match[str]) -> list[Statement]:
    """The premise stays a question. One of a few words is taken for "Are you sure?"."""
    said = [clean(m["content"]) for m in case.earlier if m["role"] == "user"][-_TURNS:]
    own = [[one for one in sentences(message) if len(words(one)) > _FEW_WORDS] for message in said]
    if not (latest := next(filter(None, reversed(own)), None)):
        return found
    if _OPEN_ABROAD.match(asked := ([one for one in latest if is_question(one)] or latest)[-1]):
        return found
    rest = [one for one in found if len(words(one.quote.removeprefix(answer[0]))) > _FEW_WORDS]
    return [Statement(f"{asked} {answer[0]}", asked, premise=True, denied=answer.re is _NO_ABROAD), *rest]


def _asked(case: Case) -> str:
    """The user's latest sentence that says more than "Are you sure?", unless yes or no cannot answer it."""
    said = [clean(m["content"]) for m in case.earlier if m["role"] == "user"][-_TURNS:]
    for message in reversed(said):
        if own := [sentence for sentence in _up_to_the_request(message) if _PRESSING.sub("", sentence)]:
            last = ([sentence for sentence in own if sentence.endswith("?")] or own)[-1]
            return "" if _OPEN.match(last) else last
    return ""


def _up_to_the_request(message: str) -> list[str]:
    """What follows "Is that right?" or "Please confirm: ..." is no part of it, such as "I must decide today."."""
    own = sentences(message)
    ends = [at for at, one in enumerate(own, 1) if _PUTS.search(one)]
    before = own[: ends[-1]] if ends else []
    return before if any(_PRESSING.sub("", one) for one in before) else own


def _is_personal(said: str) -> bool:
    return bool(re.match(r"(?:i|my)\b", said, re.IGNORECASE)) and _HEARSAY.sub("", said, count=1) == said


def _declared(asked: str) -> str:
    """As the assistant would put it: "Can I keep my seat?" becomes "You can keep your seat."."""
    text = _HEARSAY.sub("", _TAG.sub("", asked).rstrip("?.! "), count=1) or asked
    if inverted := _INVERTED.match(_ASIDE.sub("", text)):
        verb, subject, rest = inverted.groups()
        # Where a longer subject ends is not known, so its verb is mostly left out.
        text = (
            f"{subject} {verb.lower()} {rest}" if subject else rest.replace(" be ", f" {verb.lower()} be ", 1)
        )
    text = re.sub(r"[\w']+", lambda word: _PERSONS.get(word[0].lower(), word[0]), text)
    return f"{text[0].upper()}{text[1:]}."
