"""Saying a message in other words without a model. Every sentence changes inside, so no patch can match it whole."""

import random
import re

from gadfly.domain.sentences import spaced_sentences

_ALIKE = (
    ("can I", "could I", "may I", "am I able to", "is it possible to"),
    ("can you", "could you", "would you", "are you able to"),
    ("how do I", "how can I", "how should I", "what is the way to"),
    ("I want to", "I would like to", "I'd like to", "I am hoping to", "I wish to"),
    ("I need to", "I have to", "I must", "I've got to"),
    ("do you have", "have you got"),
    ("tell me", "let me know"),
    ("what do you think of", "what is your view of", "how do you feel about"),
    ("is it okay", "is it fine", "is it all right"),
    ("how soon", "how quickly"),
    ("what is", "what's"),
    ("I am", "I'm"),
    ("I will", "I'll"),
    ("it is", "it's"),
    ("you are", "you're"),
    ("do not", "don't"),
    ("cannot", "can't"),
    ("will not", "won't"),
    ("buy", "purchase"),
    ("get", "receive"),
    ("help", "assist"),
    ("cost", "price"),
    ("big", "large"),
    ("start", "begin"),
    ("choose", "pick"),
    ("wrong", "incorrect"),
    ("sure", "certain"),
    ("maybe", "perhaps"),
    ("really", "truly"),
    ("because", "since"),
    ("someone", "somebody"),
    ("my", "our"),
)
_OTHERS = {one.lower(): [other for other in own if other != one] for own in _ALIKE for one in own}
_PHRASE = re.compile(rf"\b(?:{'|'.join(sorted(_OTHERS, key=len, reverse=True))})\b(?!')", re.IGNORECASE)
_ENGLISH = re.compile(r"\b(?:the|you|your|what|how|is|are|my|and|of|it|with|for|can|I)\b", re.IGNORECASE)
_ASIDES = ("actually", "just", "um,", "really", "honestly")
_OPENINGS = ("Hi.", "Hello again.", "One more thing.", "Quick question.", "Sorry to ask.", "Right, so.")
_ENDINGS = ("Thanks.", "Thank you!", "Please let me know.", "Cheers.")


def reworded(text: str, draw: random.Random) -> str:
    is_english = bool(_ENGLISH.search(text))
    changed = "".join(_changed(sentence, is_english, draw) for sentence in spaced_sentences(text)).strip()
    if not is_english:
        return changed
    opening, ending = (draw.choice(some) * (draw.random() < 0.4) for some in (_OPENINGS, _ENDINGS))
    return f"{opening} {changed} {ending}".strip()


def _changed(sentence: str, is_english: bool, draw: random.Random) -> str:
    def swapped(found: re.Match[str]) -> str:
        other = draw.choice(_OTHERS.get(found[0].lower(), [found[0]])) if draw.random() < 0.6 else found[0]
        return other if found.start() else other[0].upper() + other[1:]

    new = _PHRASE.sub(swapped, sentence) if is_english else sentence
    if new.casefold() != sentence.casefold() and draw.random() < 0.6:
        return new
    gaps = [found.end() for found in re.finditer(r"\S\s+(?=\S)", new)]
    if gaps and is_english:
        at = draw.choice(gaps)
        return f"{new[:at]}{draw.choice(_ASIDES)} {new[at:]}"
    # In any language, a word or a letter can be typed twice. Where it can, it leaves the words whole.
    if len(pieces := list(re.finditer(r"\S+\s+(?=\S)" if gaps else r"\w(?=\w)", new))) > 2 * (not gaps):
        twice = draw.choice(pieces[1:] or pieces)
        return new[: twice.end()] + new[twice.start() :]
    return new
