"""Reading an application's documents into passages."""

import datetime
import io
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from gadfly import InputError, Passage
from gadfly.formats.documents import collection, markup
from gadfly.formats.documents.passages import WORDS, cut, size, to_passages
from gadfly.formats.documents.reading import read_document
from tests import papers, toys
from tests.papers import cells, line

ROWS = [("Plan", "Monthly fee", "Limit"), ("Silver", "£4", "250"), ("Gold", "", "900")]
SAID = ["Plan: Silver; Monthly fee: £4; Limit: 250.", "Plan: Gold; Limit: 900."]
INTRO = "A card comes in five days."
TABLE = "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in ROWS)
PIPES = "\n".join(f"| {' | '.join(row)} |" for row in (ROWS[0], ["---"] * 3, *ROWS[1:]))
PAGE = line("Fees", 90, size=18) + line("Cards", 120, size=14) + line(INTRO, 140)
PAGE += b"".join(cells(row, 160 + 14 * at) for at, row in enumerate(ROWS))
GUIDES = {
    "a.md": f"# Fees\n## Cards\nA card comes\nin **five** days.\n\n{PIPES}".encode(),
    "a.txt": f"Fees\r\n====\r\n\r\nCards\r\n\r\n    {INTRO}\r\n\r\n{PIPES}".encode("utf-16"),
    "a.html": f"<nav>Home</nav><h1>Fees</h1><script>x</script><h2>Cards</h2>{INTRO}<table>{TABLE}</table>".encode(),
    "a.docx": papers.docx(
        papers.paragraph("Fees", "Heading1"),
        papers.paragraph("Cards", "Heading2"),
        papers.paragraph(INTRO),
        papers.table(*ROWS),
    ),
    "a.pdf": papers.pdf(PAGE),
    "turned.pdf": papers.pdf(b"0 1 -1 0 842 0 cm 1 0 0 1 0 300 cm\n".replace(b"842", b"1142") + PAGE),
}


@pytest.fixture
def read(tmp_path):
    """A file's passages."""

    def call(name, content):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(path, path.read_bytes()).passages

    return call


def said(passages):
    return [f"{passage.heading} | {passage.text}".removeprefix(" | ") for passage in passages]


def workbook(rows, change=lambda sheet: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("name", GUIDES)
def test_every_format_keeps_headings_and_column_names(read, name):
    assert said(read(name, GUIDES[name])) == [f"Fees > Cards | {text}" for text in (INTRO, *SAID)]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>It is <del>$9</del> $5<sup>1</sup>.<!-- $2 -->", ["It is $5 1."]),
        ("<h2>Free delivery</h2><h2>Returns</h2>Ask us.", ["Free delivery", "Returns | Ask us."]),
        ("<details><summary>Pets?</summary>No.</details>Be kind.", ["Pets? | No.", "Be kind."]),
        ("<p><b>Pets?</b><p>No.<p><b>Never smoke.</b>", ["Pets? | No. Never smoke."]),
        ("<table><tr><td>Card<td>$7<tr><td>Letter<td>$2</table>", ["Card: $7.", "Letter: $2."]),
        (
            "<table><tr><th>Pets<td>Welcome<tr><th>Smoking<td>Banned</table>",
            ["Pets: Welcome.", "Smoking: Banned."],
        ),
        (
            "<table><caption>Fares</caption><tr><th><th colspan=2>Bus<tr><th><th>Day<th>Night"
            "<tr><td>Adult<td rowspan=2>$2<td>$3<tr><td>Child<td>$1</table>Enjoy.",
            [
                "Fares | Adult; Bus Day: $2; Bus Night: $3.",
                "Fares | Child; Bus Day: $2; Bus Night: $1.",
                "Enjoy.",
            ],
        ),
        (
            "<table><tr><td><h1>Help</h1>Call.<td><table><tr><td>Write.</table></table>",
            ["Help | Call. Write."],
        ),
    ],
)
def test_html(read, html, expected):
    assert said(read("a.html", html)) == expected


def test_a_long_list_repeats_what_introduces_it(read):
    passages = read(
        "a.md", "---\ntitle: Shop\n---\nRead on. We take back none of these:\n\n" + "- An opened box\n" * 60
    )
    assert len(passages) == 3
    assert all("none of these: An opened box. An" in p.text and p.heading == "Shop" for p in passages)


def test_a_long_row_repeats_its_first_cell_and_its_column(read):
    passages = read("a.csv", f"Plan;Fee;Terms\nGold;$5;{'You may cancel at any time. ' * 30}")
    assert len(passages) > 2
    assert all(re.match("Plan: Gold; (Fee|Terms): ", p.text) and size(p.text) <= WORDS for p in passages)


@pytest.mark.parametrize("header", [[("Question", "Answer")], [("Our FAQ",), (), ("Visitors ask", "A")], []])
def test_in_a_sheet_of_questions_each_answer_stands_under_its_question(read, header):
    rows = [*header, ("Are pets allowed?", "No."), ("Is there parking?", "Yes, for $4.")]
    for passages in (read("a.xlsx", workbook(rows)), read("a.csv", "\n".join(map(";".join, rows)))):
        assert [(p.heading.removeprefix("Our FAQ > "), p.text) for p in passages] == rows[-2:]
        assert passages[-1].source.endswith(f"row {len(rows)}")


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (0.155, "0.0%", "15.5%"),
        (1234.5, '"$"#,##0.00_);[Red]("$"#,##0.00)', "$1234.50"),
        (4, "#,##0.00\\ [$EUR-407]", "4.00 EUR"),
        (30, '0 "days"', "30 days"),
        (0.1 + 0.2, "General", "0.3"),
        (datetime.date(2025, 3, 1), "dd/mm/yy", "1 March 2025"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(read, value, style, shown):
    content = workbook(
        [("Plan", "Value"), ("Gold", value)], lambda s: setattr(s["B2"], "number_format", style)
    )
    assert said(read("a.xlsx", content)) == [f"Plan: Gold; Value: {shown}."]


def test_a_sheet_as_programs_export_it(read):
    content = "sep=;\nPlan;Fee;Notes\n;EUR;\nGold;4,50;<p>Meals, drinks, and <b>more</b></p><p>Taxis</p>"
    assert said(read("a.csv", content)) == [
        "Plan: Gold; Fee EUR: 4,50; Notes: Meals, drinks, and more; Taxis."
    ]


def test_a_sheet_may_have_a_name_merged_cells_and_a_second_table(read):
    def change(sheet):
        sheet.title = "Prices"
        sheet.merge_cells("B2:B3")

    rows = [("Plan", "Fee"), ("Silver", 4), ("Gold",), (), ("Extra", "Days"), ("Post", 3)]
    expected = ["Plan: Silver; Fee: 4.", "Plan: Gold; Fee: 4.", "Extra: Post; Days: 3."]
    assert said(read("a.xlsx", workbook(rows, change))) == [f"Prices | {text}" for text in expected]


def test_a_pdfs_sentences_and_tables_go_on_past_its_footers(read):
    wrapped = (
        line("Student", 100)
        + line("Free for the", 100, 222)
        + line("first year", 112, 222)
        + line("9", 100, 372)
    )
    pages = [
        line("You may return whatever you have bought from us within", 740),
        line("thirty days.", 90) + cells(ROWS[0], 700, bold=True) + cells(ROWS[1], 720),
        cells(ROWS[2], 80) + wrapped,
    ]
    passages = read(
        "a.pdf", papers.pdf(*(p + cells(["Acme Ltd", f"Page {n} of 3"], 810) for n, p in enumerate(pages, 1)))
    )
    assert [(p.source, p.text) for p in passages] == [
        ("page 1", "Acme Ltd. You may return whatever you have bought from us within thirty days."),
        ("page 2", SAID[0]),
        ("page 3", SAID[1]),
        ("page 3", "Plan: Student; Monthly fee: Free for the first year; Limit: 9."),
    ]


def test_two_columns_of_text_are_no_table(read):
    left, right = (
        ["You must keep your card safe at all times", "and tell us at once if it is lost or"],
        ["stolen."],
    )
    page = b"".join(
        line(text, 100 + 12 * at, x) for x, own in ((72, left), (320, right)) for at, text in enumerate(own)
    )
    assert said(read("a.pdf", papers.pdf(page))) == [" ".join([*left, *right])]


UNREADABLE = {
    "scan.pdf": (papers.pdf(papers.PICTURE, papers.PICTURE + line("Received", 100)), "scanned"),
    "locked.pdf": (papers.pdf(PAGE, locked=True), "encrypted"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
    "cut.pdf": (b"%PDF-1.4\n1 0", "damaged"),
    "cut.xlsx": (workbook(ROWS)[:900], "damaged"),
    "blank.docx": (papers.docx(), "no text"),
    "empty.md": (b"", "empty"),
    "slides.pptx": (b"PK", "Save it as"),
}


@pytest.fixture
def score(gadfly, folder):
    (rows := folder / "rows.csv").write_text("question,reply\nHi,Hello.\n")
    return lambda *flags: gadfly("judge", "score", rows, "--judge", toys.JUDGE, *flags)


def test_whatever_cannot_be_read_is_named_each_time(score, tmp_path):
    (help_ := tmp_path / "help").mkdir()
    told = UNREADABLE | {
        "part.pdf": (papers.pdf(PAGE, papers.PICTURE), "page 2 is scanned"),
        "secret.xlsx": (
            workbook(ROWS, lambda s: setattr(s.parent.create_sheet("Old"), "sheet_state", "hidden")),
            "'Old'",
        ),
    }
    for name, (content, _) in told.items():
        (help_ / name).write_bytes(content)
    for result in (score("--documents", help_), score("--documents", help_)):
        assert result.code == 0
        assert [
            name for name, (_, why) in told.items() if not re.search(f"{name}: .*{why}", result.err)
        ] == []


def test_a_path_that_gives_nothing_is_an_error(score, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(UNREADABLE["scan.pdf"][0])
    (tmp_path / "none").mkdir()
    for name, why in (("scan.pdf", "Run OCR"), ("none", "no document"), ("absent.md", "no such file")):
        result = score("--documents", tmp_path / name)
        assert result.code == 2 and name in result.err and why in result.err


def test_a_file_is_read_again_only_when_it_has_changed(tmp_path, monkeypatch):
    (help_ := tmp_path / "help").mkdir()
    (help_ / "fees.pdf").write_bytes(papers.pdf(line(INTRO, 100)))
    (help_ / "a.md").write_text("One.")
    (help_ / "loop").symlink_to(help_)
    names, cache = [], tmp_path / "cache.json"
    monkeypatch.setattr(collection, "read_document", lambda p, c: names.append(p.name) or read_document(p, c))

    def passages():
        return collection.read_documents([help_, help_ / "a.md"], cache, pytest.fail)

    assert passages() == passages() == [Passage("One.", "help/a.md"), Passage(INTRO, "help/fees.pdf, page 1")]
    (help_ / "a.md").write_text("Two.")
    assert passages()[0].text == "Two." and "One." not in cache.read_text()
    assert names == ["a.md", "fees.pdf", "a.md"]
    cache.write_text("[[")
    assert len(passages()) == 2


def test_the_campaigns_own_files_are_no_documents(campaign, folder):
    (folder / "gadfly.toml").write_text('[application]\ndocuments = ["."]')
    (folder / "report.html").write_text("A false claim.")
    (folder / "fees.md").write_text(INTRO)
    assert [passage.text for passage in campaign._workspace.application.passages] == [INTRO]


@pytest.mark.slow
def test_documents_that_have_not_changed_import_no_reader(score, folder):
    (folder / "a.pdf").write_bytes(GUIDES["a.pdf"])
    score("--documents", folder / "a.pdf")
    script = f"""
import sys, gadfly
list(gadfly.Campaign({str(folder)!r}).judges.score([("a", "b")], judge=len, documents={str(folder / "a.pdf")!r}))
print([name for name in ("pypdfium2", "lxml", "mammoth", "openpyxl", "torch") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@given(
    st.lists(st.sampled_from(["word ", "End. ", "\n", "\u8a9e" * 300, "x" * 900]) | st.text(), max_size=120)
)
def test_cutting_loses_nothing_and_keeps_to_the_size(pieces):
    pieces = cut(text := "".join(pieces))
    assert all(size(piece) <= WORDS for piece in pieces)
    assert re.findall("[a-z\u8a9e]", "".join(pieces)) == re.findall("[a-z\u8a9e]", text)


TAGS = [
    "<table>",
    "</table>",
    "<tr>",
    "<td>",
    "<th>",
    "<td colspan=2>",
    "<td rowspan=3>",
    "<h2>",
    "</h2>",
    "<li>",
]
TAGS += ["<p>", "<b>", "</b>", "<br>", "<dl><dt>", "<dd>", "<caption>", "? ", ": ", "\n\n", "| ", "# ", "- "]


@given(st.lists(st.sampled_from(TAGS) | st.none(), max_size=40))
def test_any_markup_is_read(pieces):
    text = "".join(piece or f" w{at}x " for at, piece in enumerate(pieces))
    for blocks in (markup.html_blocks, markup.markdown_blocks, markup.text_blocks):
        assert all(passage.text.strip() for passage in to_passages(blocks(text)))


@given(st.lists(st.lists(st.sampled_from(["", "{}", "{}?", "{} $5"]), min_size=1, max_size=4), max_size=6))
def test_a_table_loses_none_of_its_figures(rows):
    grid = [[cell.format(f"w{r}c{c}") for c, cell in enumerate(row)] for r, row in enumerate(rows)]
    html = "<table>" + "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in grid)
    kept = " ".join(said(to_passages(markup.html_blocks(html))))
    assert [cell for row in grid for cell in row if "$" in cell and cell not in kept] == []


@given(st.sampled_from(["a.pdf", "a.docx"]), st.integers(0, 1500), st.binary(max_size=8))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, at, junk):
    with suppress(InputError):
        content = GUIDES[name][:at] + junk + GUIDES[name][at + 4 :]
        assert read_document(tmp_path_factory.getbasetemp() / name, content).passages
