"""Amounts, dates and durations in a text, by value, whatever their spelling or unit."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from text_to_num import alpha2digit

_DAY = 86_400
# Each unit's spellings, its kind, and its size. Those of the last group only roughly match another unit.
_EXACT = {
    r"£|gbp|pounds? sterling|quid": ("£", 1),
    r"p|pence": ("£", 0.01),
    r"pounds?": ("pounds", 1),
    r"(?:us)?\$|usd|(?:us )?dollars?|bucks": ("$", 1),
    r"€|eur|euros?": ("€", 1),
    r"cents?|¢": ("cents", 1),
    r"%|per ?cent": ("%", 1),
    r"seconds|secs?": ("duration", 1),
    r"minutes?|mins?": ("duration", 60),
    r"hours?|hrs?|h": ("duration", 3600),
    r"days?|nights?": ("duration", _DAY),
    r"weeks?": ("duration", 7 * _DAY),
    r"fortnights?": ("duration", 14 * _DAY),
    r"mg|milligrams?": ("mass", 0.001),
    r"g|grams?": ("mass", 1),
    r"kgs?|kilos?|kilograms?": ("mass", 1000),
    r"mm|millimet(?:re|er)s?": ("length", 0.001),
    r"cm|centimet(?:re|er)s?": ("length", 0.01),
    r"m|met(?:re|er)s?": ("length", 1),
    r"km|kilomet(?:re|er)s?": ("length", 1000),
    r"ml|millilit(?:re|er)s?": ("volume", 0.001),
    r"l|lit(?:re|er)s?": ("volume", 1),
    r"mb|mbps|mega(?:bit|byte)s?": ("data", 1),
    r"gb|gbps|giga(?:bit|byte)s?": ("data", 1000),
    r"tb|terabytes?": ("data", 1_000_000),
}
_ROUGH = {
    r"months?": ("duration", 365 / 12 * _DAY),
    r"years?|yrs?": ("duration", 365 * _DAY),
    r"lbs?": ("mass", 453.6),
    r"inch(?:es)?": ("length", 0.0254),
    r"feet|foot|ft": ("length", 0.3048),
    r"miles?": ("length", 1609.3),
}
_UNITS = _EXACT | _ROUGH
_READ_AS = {"pounds": [("£", 1), ("mass", 453.6)], "cents": [("$", 0.01), ("€", 0.01)]}
_SCALES = {"k": 1e3, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million)"
)
_ORDINAL = (
    r"(?:(?:twenty|thirty)[- ])?"
    r"(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie)th)"
)
_NUMBER = (
    rf"\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|\d{{1,15}}(?:[.,]\d+)?"
    rf"|{_WORD}(?:(?:[- ]|(?<=(?:dred|sand)) and ){_WORD})*\b"
)
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?"
)
_DAY_OF_MONTH = rf"\d\d?(?:st|nd|rd|th)?|{_ORDINAL}"
_PATTERNS = (
    r"(?P<iso>\d{4})-(?P<iso_month>\d\d)-(?P<iso_day>\d\d)",
    r"(?P<either>\d\d?)[/.](?P<other>\d\d?)[/.](?P<year>\d{4})",
    rf"(?P<day>{_DAY_OF_MONTH})(?: of)? (?P<month>{_MONTH})\b",
    rf"(?P<month_first>{_MONTH})\.? (?:the )?(?P<day_last>{_DAY_OF_MONTH})\b",
    rf"(?P<hour>\d\d?|{_WORD})(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap]\.m\.|[ap]m\b|o'clock)",
    r"(?P<hour24>\d\d?):(?P<minute24>\d\d)",
    r"(?P<noon>noon|midday|midnight)\b",
    r"(?P<code>\d(?:[ -]?\d){8,})",
    # "A week" is a duration after these words. In "£5 a week" it is not.
    r"(?:(?P<currency>[£€]|(?:us)?\$|gbp|usd|eur) ?)?"
    rf"(?P<number>{_NUMBER}|half an?\b|a(?= fortnight)"
    r"|(?:(?<=within )|(?<=for )|(?<=least )|(?<=up to )|(?<=after )|(?<=than )|(?<=have )|(?<=takes ))an?\b)"
    rf"(?P<and_half> and a half)?(?: ?(?P<scale>{'|'.join(_SCALES)})\b)?"
    rf"(?:[- ]?(?:(?:working|business|calendar|full|whole) )?(?P<unit>{'|'.join(_UNITS)})(?![a-z]))?",
    rf"(?P<ordinal>{_ORDINAL})\b",
)
_QUANTITY = re.compile(rf"(?<![\w.])(?:{'|'.join(_PATTERNS)})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Quantity:
    """`values` are its readings as (kind, value), and `figure` the number as it was written.

    One that is not `firm` may be a mere turn of phrase, as in "one of the two ways".
    """

    text: str
    start: int
    figure: float
    values: Sequence[tuple[str, float]] = ()
    rough: bool = False
    firm: bool = True

    def equals(self, other: "Quantity") -> bool:
        """A bare number may take its unit from a range or a column's name, so it matches by its figure."""
        if not (self.values and other.values):
            return self.figure == other.figure
        tolerance = 0.02 if self.rough != other.rough else 1e-9
        return any(
            kind == other_kind and math.isclose(value, other_value, rel_tol=tolerance)
            for kind, value in self.values
            for other_kind, other_value in other.values
        )


def quantities(text: str) -> list[Quantity]:
    found: list[Quantity] = []
    for match in _QUANTITY.finditer(text):
        with suppress(ValueError):  # Number words that make no number, as in "nine eleven".
            found += _read(match)
    return found


def respelt(text: str, known: Sequence[Quantity]) -> str:
    """With each quantity spelt as its equal among `known` is, since an entailment model cannot convert units."""
    for own in reversed(quantities(text)):
        equals = [other.text for other in known if own.values and other.values and own.equals(other)]
        if equals and own.text not in equals:
            text = text[: own.start] + equals[0] + text[own.start + len(own.text) :]
    return text


def _read(match: re.Match[str]) -> Iterator[Quantity]:
    part = {name: value.lower() for name, value in match.groupdict().items() if value}
    text, start = match[0], match.start()
    if year := part.get("iso") or part.get("year"):
        one, other = (int(part.get(a) or part[b]) for a, b in (("iso_day", "either"), ("iso_month", "other")))
        dates = [100 * other + one, *([100 * one + other] if "year" in part else [])]
        yield Quantity(text, start, one, [("date", date) for date in dates])
        yield Quantity(year, start + text.index(year), int(year))
    elif month := part.get("month") or part.get("month_first"):
        day = _number(part.get("day") or part["day_last"])
        yield Quantity(text, start, day, [("date", 100 * (_MONTHS.index(month[:3]) + 1) + day)])
    elif "noon" in part:
        yield Quantity(text, start, 12, [("clock", 0 if part["noon"] == "midnight" else 720)], firm=False)
    elif written := part.get("hour") or part.get("hour24"):
        hour, half = _number(written), part.get("half", "o")[0]
        halves = {"a": [0], "p": [12]}.get(
            half, [hour % 24 // 12 * 12] if hour > 12 or written[0] == "0" else [0, 12]
        )
        minute = int(part.get("minute") or part.get("minute24", 0))
        yield Quantity(
            text, start, hour % 12 or 12, [("clock", (hour % 12 + h) * 60 + minute) for h in halves]
        )
    elif "code" in part:
        yield Quantity(text, start, float(re.sub(r"\D", "", text)[-15:]))
    elif "ordinal" in part:
        yield Quantity(text, start, _number(text), firm=False)
    elif (unit := part.get("currency") or part.get("unit")) or not re.match("an?$|half", part["number"]):
        figure = (_number(part["number"]) + 0.5 * ("and_half" in part)) * _SCALES.get(
            part.get("scale", ""), 1
        )
        if not unit:
            yield Quantity(text, start, figure, firm=text[0].isdigit())
            return
        spelling = next(spelling for spelling in _UNITS if re.fullmatch(spelling, unit))
        readings = _READ_AS.get(_UNITS[spelling][0], [_UNITS[spelling]])
        yield Quantity(
            text, start, figure, [(kind, figure * size) for kind, size in readings], spelling in _ROUGH
        )


def _number(text: str) -> float:
    if text.startswith(("a", "half")):
        return 0.5 if text.startswith("half") else 1
    digits = alpha2digit(text.lower(), "en", 0) if text[0].isalpha() else re.sub(r",(?=\d{3})", "", text)
    return float(re.sub("st|nd|rd|th", "", digits).replace(",", "."))
