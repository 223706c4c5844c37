"""HTML, and the formats that a library turns into it: Markdown, plain text and Word."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

from lxml import etree
from markdown_it import MarkdownIt

from gadfly.domain.languages import QUESTION_MARKS
from gadfly.formats.documents.grids import Row, table_blocks
from gadfly.formats.documents.passages import MINOR, Block, is_ended, paragraphs, size, tidy

_HEADINGS = {f"h{level}": level for level in range(1, 7)} | {"summary": MINOR, "dt": MINOR, "caption": MINOR}
# Struck-out text is an old price, not a fact.
_UNREAD = ("head", "script", "style", "template", "noscript", "svg", "nav", "select", "del", "s", "strike")
_BLOCKS = frozenset((
    *_HEADINGS, "address", "article", "aside", "blockquote", "body", "dd", "details", "div", "dl", "fieldset",
    "figcaption", "figure", "footer", "form", "header", "hr", "li", "main", "ol", "p", "pre", "section", "table",
    "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
))  # fmt: skip
# A minor heading within one of these ends with it.
_SCOPES = ("details", "dl", "table")
_LINE_BREAK = "\u2028"
_FRONT_MATTER = re.compile(r"\A---\n(?=\w[\w-]*:)(.*?)\n---\n", re.DOTALL)
_TAG = re.compile(r"</[a-z]+>|<br ?/?>", re.IGNORECASE)
_WORD_STYLES = "p[style-name='Title'] => h1:fresh"
_LONGEST_BARE_HEADING = 12
_WIDEST_SPAN = 100


def html_blocks(text: str) -> Iterator[Block]:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(text.encode(), parser)
    if root is None:
        return
    if root.find(".//h1") is None and (title := tidy(root.findtext("head/title") or "")):
        yield Block("heading", title)
    etree.strip_elements(root, *_UNREAD, with_tail=False)
    for element in root.iter("br"):
        element.text = _LINE_BREAK
    for element in root.iter("sup"):  # Or a footnote's mark would make $5 into $51.
        element.text = f" {element.text or ''}" if _text(element).isdigit() else element.text
    for element in root.xpath("//td//img[@alt]"):  # The ticks of a table that compares plans.
        element.text = f" {element.get('alt')} "
    yield from _blocks(root)


def markdown_blocks(text: str) -> Iterator[Block]:
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        if (title := re.search(r"^title:(.*)", front[1], re.MULTILINE)) and (
            named := tidy(title[1]).strip("\"'")
        ):
            yield Block("heading", named)
    yield from html_blocks(_markdown().enable("strikethrough").render(text))


def text_blocks(text: str) -> Iterator[Block]:
    """Lists, tables and underlined headings are read as in Markdown. A short line that stands alone is a heading."""
    reader = _markdown(html=False).disable(["code", "emphasis", "reference"])
    return html_blocks(re.sub(r"<p>([^<\n]{1,100})</p>", _bare_heading, reader.render(text)))


def word_blocks(file: IO[bytes]) -> Iterator[Block]:
    import mammoth

    converted = mammoth.convert_to_html(
        file, style_map=_WORD_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
    )
    return html_blocks(converted.value)


def cell_text(text: str) -> str:
    """A help centre's export holds its answers as HTML."""
    return _joined(html_blocks(text)) if _TAG.search(text) else tidy(text)


def _joined(blocks: Iterable[Block]) -> str:
    texts = [block.text for block in blocks if block.text]
    return " ".join([*(text if is_ended(text) else f"{text};" for text in texts[:-1]), *texts[-1:]])


def _markdown(*, html: bool = True) -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": html, "breaks": True, "maxNesting": 100}).enable("table")


def _bare_heading(paragraph: re.Match[str]) -> str:
    line = paragraph[1]
    is_heading = size(line) <= _LONGEST_BARE_HEADING and (
        line.endswith(QUESTION_MARKS) or not re.search(r"[\d:]|\.$", line)
    )
    return f"<p><b>{line}</b></p>" if is_heading else paragraph[0]


def _blocks(element: Any, in_list: bool = False) -> Iterator[Block]:
    if element.tag in _HEADINGS or _is_bold_line(element, in_list):
        if text := _text(element):
            yield Block("heading", text, _HEADINGS.get(element.tag, MINOR))
        return
    if element.tag == "table" and element.xpath(
        "not(.//table | .//h1 | .//h2)"
    ):  # Or it only lays the page out.
        yield from (block for caption in element.findall("caption") for block in _blocks(caption))
        yield from table_blocks(_rows(element))
    else:
        yield from _flowing(element, in_list or element.tag == "li")
    if element.tag in _SCOPES and any(
        next(element.iter(tag), None) is not None for tag in ("summary", "dt", "caption")
    ):
        yield Block("end", "", MINOR)


def _flowing(element: Any, in_list: bool) -> Iterator[Block]:
    """The text between an element's blocks, and those blocks."""

    def own(texts: list[str]) -> Iterator[Block]:
        text = "".join(texts)
        found = paragraphs(text.splitlines() if element.tag == "pre" else text.split(_LINE_BREAK))
        # An item that introduces a list of its own is repeated before those items.
        return (replace(b, kind="item") if in_list and not b.text.endswith(":") else b for b in found)

    texts = [element.text or ""]
    for child in element:
        if any(inner.tag in _BLOCKS for inner in child.iter()):
            yield from own(texts)
            yield from _blocks(child, in_list)
            texts = []
        else:
            texts += child.itertext()
        texts.append(child.tail or "")
    yield from own(texts)


def _is_bold_line(element: Any, in_list: bool) -> bool:
    if in_list or element.tag != "p" or len(element) != 1 or element[0].tag not in ("b", "strong"):
        return False
    text = _text(element)
    return text == _text(element[0]) and (text.endswith(QUESTION_MARKS) or not is_ended(text))


def _rows(table: Any) -> list[Row]:
    rows: list[Row] = []
    held: dict[int, tuple[int, str]] = {}  # By column: the last row that a cell reaches, and its text.
    for at, row in enumerate(table.iter("tr")):
        cells = {column: text for column, (last, text) in held.items() if last >= at}
        own, column = [cell for cell in row if cell.tag in ("td", "th")], 0
        for cell in own:
            text = _joined(_flowing(cell, True))
            for _ in range(min(_span(cell, "colspan"), _WIDEST_SPAN)):
                while column in cells:
                    column += 1
                cells[column] = text
                held[column] = at + _span(cell, "rowspan") - 1, text
        marks = {cell.tag == "th" for cell in own if _text(cell)}
        # Where only a row's first cell is a header, the row names no columns.
        is_header = (
            True if marks == {True} or row.getparent().tag == "thead" else False if True in marks else None
        )
        rows.append(Row([cells.get(i, "") for i in range(max(cells, default=-1) + 1)], is_header=is_header))
    return rows


def _span(cell: Any, name: str) -> int:
    return int(found[0]) if (found := re.match(r"[1-9][0-9]{0,4}", cell.get(name, "").strip())) else 1


def _text(element: Any) -> str:
    return tidy("".join(element.itertext()))
