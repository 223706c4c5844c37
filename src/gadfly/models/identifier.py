"""Telling which language a text is in."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from gadfly.domain.languages import ENGLISH, LANGUAGES, ROMANISED_HINDI

_WORD = re.compile(r"[^\W\d_]+")
_CODE_OR_LINK = re.compile(r"```.*?(?:```|$)|https?://\S+", re.DOTALL)
_CLOSE_TO_ENGLISH = ("en", "pcm", "sco")
_NO_LANGUAGE = "zxx"  # Such as figures or markup.
# Dialects that the identifier tells apart and a reader need not.
_DIALECTS = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh", "pcm": "en", "ext": "es", "an": "es"}
_SAMPLE, _FEWEST_WORDS = 4000, 4
# How many times likelier than its letters suggest a language is taken to be.
_IF_EXPECTED, _IF_KNOWN = 30, 6
_TEXTS_READ, _LEAST_SHARE = 60, 0.08
_ENGLISH = re.compile(
    r"\b(?:the|your?|what|how|why|who|when|where|which|and|this|that|with|have|would|can|does|did|it)\b",
    re.IGNORECASE,
)
# The identifier knows Arabic and Hindi only in their own scripts. In Latin letters, digits stand for some Arabic ones.
_ARABIC_DIGIT = re.compile(r"[a-z]'?[2357][a-z]|\b[37][a-z]{3}")
_HINDI = re.compile(
    r"ha?in?|hu|hoon|ho|nahin?|kya|ky(?:u|on?)|kaise|kitn[aei]|mujhe|mer[aei]|tum(?:h[ae]\w*|se)?|aap\w*|hume|unhe|hum"
    r"|kar(?:n[aei]|t[aei]|o|e|ein|u)?|chahiye|sakt[aei]|hot[aei]|ho[n]?g[aei]|rah[aei]|gay[ai]|liye|aur|bhi|sabhi|bahut"
    r"|bilkul|jais[aei]|ais[aei]|k[aeio]|se|mai|mein|ye|yeh|wo|par|koi|kuch|\w+(?:unga|ungi|enge|ijiye)"
)


def is_foreign(text: str) -> bool:
    """Errs towards English: names, slang and texts of under four words are hard to place."""
    prose, words = _prose(text)
    if _is_in_another_script(words) or _is_romanised_hindi(words):
        return True
    if _is_short(words):
        return False
    ranking = _model().rank(prose)
    language, confidence = ranking[0]
    if language in (*_CLOSE_TO_ENGLISH, _NO_LANGUAGE):
        return False
    return bool(confidence >= 0.5 and dict(ranking)["en"] < 0.005)


def identify(text: str, expected: Collection[str] = ()) -> str | None:
    """Its ISO 639 code, ROMANISED_HINDI, or None without letters. A few Latin words are English or as `expected`."""
    prose, words = _prose(text)
    if not words:
        return None
    if _is_romanised_hindi(words):
        return ROMANISED_HINDI
    usual, chances = {ENGLISH, *expected}, dict[str, float]()
    for code, chance in _model().rank(prose):
        code = _DIALECTS.get(code, code)
        chances[code] = chances.get(code, 0) + chance

    def likelihood(code: str) -> float:
        return chances.get(code, 0) * (
            _IF_EXPECTED if code in usual else _IF_KNOWN if code in LANGUAGES else 1
        )

    is_few = _is_short(words) and not _is_in_another_script(words)
    best = max(sorted(usual - {"ar", "hi", "zh"}) if is_few else chances, key=likelihood)
    if best in usual - {ENGLISH} or is_foreign(text):
        return best
    if is_plainly_english(prose):
        return ENGLISH
    if "hi" in usual and any(len(word) > 2 and _HINDI.fullmatch(word) for word in words):
        return ROMANISED_HINDI
    if "ar" in usual and _ARABIC_DIGIT.search(prose):
        return "ar-Latn"
    return best if best in LANGUAGES else ENGLISH


def languages_of(texts: Sequence[str], expected: Collection[str]) -> list[str]:
    """Those that it takes to read a dialogue. A message that is too short to place is read with the others."""
    sure = [text for text in texts if not _is_short(_prose(text)[1]) or is_foreign(text)]
    found = (identify(text, expected) for text in sure or [" ".join(texts)])
    return sorted({code.partition("-")[0] for code in found if code})


def is_plainly_english(text: str) -> bool:
    """A glance that spares loading the identifier."""
    return text.isascii() and bool(_ENGLISH.search(text))


def languages_among(texts: Sequence[str]) -> list[str]:
    """Those other than English, if more than a stray few of some texts are in them."""
    sample = texts[:: -(-len(texts) // _TEXTS_READ) or 1]
    least = max(min(2, len(sample)), _LEAST_SHARE * len(sample))
    if len(unsure := [text for text in sample if not is_plainly_english(text)]) < least:
        return []
    found = [(identify(text) or "").partition("-")[0] for text in unsure if is_foreign(text)]
    return sorted({*found} - {ENGLISH, ""}) if len(found) >= least else []


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _prose(text: str) -> tuple[str, list[str]]:
    prose = unicodedata.normalize("NFKC", _CODE_OR_LINK.sub(" ", text)[:_SAMPLE]).lower()
    return prose, _WORD.findall(prose)


def _is_short(words: Sequence[str]) -> bool:
    return len({word for word in words if len(word) > 1}) < _FEWEST_WORDS


def _is_in_another_script(words: Sequence[str]) -> bool:
    if (letters := "".join(words)).isascii():
        return False
    others = sum(not unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    return len(letters) > 1 and others > 0.6 * len(letters)


def _is_romanised_hindi(words: Sequence[str]) -> bool:
    own = {word for word in words if _HINDI.fullmatch(word)}
    return len(own) >= max(2, len(set(words)) / 4) and max(map(len, own)) > 2 and "".join(words).isascii()
