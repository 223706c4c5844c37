"""One document's passages, by the reader for its kind. Only that reader's library is imported."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gadfly.domain.errors import InputError, describe
from gadfly.domain.records import Passage
from gadfly.formats import limits
from gadfly.formats.documents.passages import Block, to_passages
from gadfly.formats.input_file import InputFile, open_input

KINDS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    ".docx": "word",
    ".pdf": "pdf",
}
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, slots=True)
class Document:
    """Each passage has its place in the file as its source. `gaps` name the parts that could not be read."""

    passages: list[Passage]
    gaps: list[str]


def read_document(path: Path, content: bytes) -> Document:
    """`content` is the file's. Raises InputError, which does not name the file, if none of it can be read."""
    gaps: list[str] = []
    try:
        passages = to_passages(_blocks(path, content, gaps))
    except InputError as error:
        raise InputError(str(error).removeprefix(str(path)).lstrip(":, ")) from None
    except Exception as error:  # What a parser raises for a damaged file is its own affair.
        raise InputError(
            f"it is damaged, or not what its name says ({describe(error, 80)}). Save it again."
        ) from None
    if not passages:
        raise InputError("it holds no text. If it holds pictures of text, run OCR on them.")
    return Document(passages, gaps)


def _blocks(path: Path, content: bytes, gaps: list[str]) -> Iterable[Block]:
    kind = KINDS[path.suffix.lower()]
    if kind == "pdf":
        from gadfly.formats.documents.pdf import pdf_blocks

        return pdf_blocks(content, gaps)
    from gadfly.formats.documents import markup, sheets

    if kind == "word":
        return markup.word_blocks(_archive(content))
    if kind == "workbook":
        return sheets.workbook_blocks(_archive(content), gaps)
    with open_input(path, None) as source:
        source.has_options = False
        if source.format in ("xlsx", "parquet"):
            raise InputError("it is not text. Give it the ending of its real kind.")
        if kind == "csv":
            return list(sheets.csv_blocks(source))
        readers = {"markdown": markup.markdown_blocks, "text": markup.text_blocks, "html": markup.html_blocks}
        return readers[kind](_text(source))


def _text(source: InputFile) -> str:
    return "".join(source.lines(split_long=True)).replace("\r\n", "\n").replace("\r", "\n")


def _archive(content: bytes) -> io.BytesIO:
    if content.startswith(_OFFICE_CONTAINER):
        raise InputError(
            "it is encrypted, or in an old Office format. Save a DOCX or XLSX copy without a password."
        )
    with zipfile.ZipFile(file := io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.DOCUMENT_BYTES:
            raise InputError(limits.too_large(limits.DOCUMENT_BYTES, unpacked=True))
    return file
