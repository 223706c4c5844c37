"""Small writers of PDF and Word files, for the readers' tests and benchmark."""

import io
import zipfile
from xml.sax.saxutils import escape

PICTURE = b"q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"
_LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>/ID[<00><00>]" % (b"ab" * 32, b"cd" * 32)
_FONT = b"<</Type/Font/Subtype/Type1/Encoding/WinAnsiEncoding/BaseFont/%b>>"
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def line(text, y, x=72, size=10, bold=False):
    """Text on an A4 page, `y` points from its top."""
    return b"BT /F%d %d Tf %d %d Td <%b> Tj ET\n" % (
        bold,
        size,
        x,
        842 - y,
        text.encode("cp1252").hex().encode(),
    )


def cells(texts, y, **style):
    return b"".join(line(text, y, 72 + 150 * at, **style) for at, text in enumerate(texts) if text)


def pdf(*pages, locked=False):
    """Each page is what `line` and `cells` give, joined."""
    fonts = b"<</Font<</F0 %b/F1 %b>>>>" % (_FONT % b"Helvetica", _FONT % b"Helvetica-Bold")
    kids = b" ".join(b"%d 0 R" % (3 + 2 * at) for at in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(pages), kids)]
    for page in pages:
        head = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources%b/Contents %d 0 R>>"
        objects += [
            head % (fonts, len(objects) + 2),
            b"<</Length %d>>stream\n%b\nendstream" % (len(page), page),
        ]
    file, table = bytearray(b"%PDF-1.4\n"), bytearray(b"0000000000 65535 f \n")
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    count = len(objects) + 1
    end = b"xref\n0 %d\n%btrailer<</Size %d/Root 1 0 R%b>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(file + end % (count, table, count, _LOCK * locked, len(file)))


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{escape(text)}</w:t></w:r></w:p>'


def table(*rows):
    written = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in written)}</w:tbl>"


def docx(*parts):
    """Each part is a `paragraph` or a `table`."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        body = f'<w:document xmlns:w="{_WORD}"><w:body>{"".join(parts)}</w:body></w:document>'
        archive.writestr("word/document.xml", body)
    return file.getvalue()
