"""From a document's parts, in reading order, to passages that each make sense alone."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from gadfly.domain.records import Passage
from gadfly.domain.sentences import sentences
from gadfly.domain.text import storable

WORDS = 80
# Scripts without spaces, and long addresses, are measured in characters.
_WORD_LENGTH = 8
# The most words in a heading, or in what a passage repeats from the one before.
SHORT = 30
# Below every level that a format has: a line that only looks like a heading.
MINOR = 100
FULL_LINE = 50  # Characters. A line of this length may have been wrapped.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_END = re.compile(r"""[.!?:;\u061f\u0964\u3002\uff01\uff1f]["')\u201d\u2019]?$""")
_BULLET = re.compile(r"(?:[-*\u2022\u2013\u25aa\u25cf\u25e6\uf0a7\uf0b7]|\d{1,2}[.)]) ")


@dataclass(frozen=True, slots=True)
class Block:
    """A part of a document. A row is a passage of its own.

    A heading's `level` is lower the more it covers, and an end closes the headings from its level on.
    """

    kind: Literal["heading", "paragraph", "item", "row", "end"]
    text: str
    level: int = 0
    place: str = ""


def tidy(text: str) -> str:
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _INVISIBLE.sub("", text))
    return " ".join(unicodedata.normalize("NFC", storable(text)).split())


def size(text: str) -> int:
    return max(len(text.split()), len(text) // _WORD_LENGTH)


def is_ended(text: str) -> bool:
    return bool(_END.search(text[-2:]))


def starts_item(line: str) -> bool:
    return bool(_BULLET.match(line))


def paragraphs(lines: Iterable[str], place: str = "", full: int = FULL_LINE) -> Iterator[Block]:
    """Lines that were only wrapped are joined. Others, as in an address or a list, stay apart."""
    runs: list[list[str]] = []
    for line in filter(None, map(tidy, lines)):
        last = runs[-1][-1] if runs else ""
        if last and not starts_item(line) and (len(last) >= full or line[0].islower()):
            runs[-1].append(line)
        else:
            runs.append([line])
    for text in map(" ".join, runs):
        yield Block("item" if starts_item(text) else "paragraph", text, place=place)


def cut(text: str, most: int = WORDS) -> list[str]:
    """Pieces of at most `most` words, which end between sentences wherever a sentence fits."""
    if size(text) <= most:
        return [text]
    return packed((piece for sentence in sentences(tidy(text)) for piece in _wrapped(sentence, most)), most)


def packed(pieces: Iterable[str], most: int, between: str = " ") -> list[str]:
    found: list[str] = []
    for piece in pieces:
        if found and size(longer := f"{found[-1]}{between}{piece}") <= most:
            found[-1] = longer
        else:
            found.append(piece)
    return found


def to_passages(blocks: Iterable[Block]) -> list[Passage]:
    """Each has its place in the document as its source."""
    passages: list[Passage] = []
    above: list[Block] = []
    # What introduces a list or a table, whether the last heading has nothing under it, and whether a passage is open.
    lead, is_bare, is_open = "", False, False
    for block in [*blocks, Block("end", "", -1)]:
        if block.kind in ("heading", "end") and size(block.text) <= SHORT:
            if is_bare and block.level <= above[-1].level:  # It may be all there is to say: "Free delivery".
                passages.append(Passage(above[-1].text, above[-1].place, _path(above[:-1])))
                is_bare = False
            above = [one for one in above if one.level < block.level]
            if block.kind == "heading":
                above, is_bare = [*above, block], True
            lead, is_open = "", False
            continue
        listed = block.kind in ("item", "row")
        text = block.text if is_ended(block.text) else f"{block.text}."
        for piece in [text] if block.kind == "row" else cut(text, WORDS - size(lead) * listed):
            last = passages[-1] if is_open and block.kind != "row" else None
            if last and last.source == block.place and size(longer := f"{last.text} {piece}") <= WORDS:
                passages[-1] = Passage(longer, last.source, last.heading)
            else:
                passages.append(
                    Passage(f"{lead} {piece}" if listed and lead else piece, block.place, _path(above))
                )
            is_bare, is_open = False, block.kind != "row"
        if not listed:
            lead = end if size(end := sentences(text)[-1]) <= SHORT and end.endswith(":") else ""
    return passages


def _wrapped(sentence: str, most: int) -> list[str]:
    if size(sentence) <= most:
        return [sentence]
    words = (part for word in sentence.split() for part in textwrap.wrap(word, most * _WORD_LENGTH))
    return packed(words, most)


def _path(headings: Iterable[Block]) -> str:
    return " > ".join(dict.fromkeys(heading.text.removesuffix(":") for heading in headings))
