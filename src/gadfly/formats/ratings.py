"""Files of ratings: which rater gave which item which rating."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gadfly.domain.errors import suggest
from gadfly.domain.grouping import grouped
from gadfly.formats.columns import Aliases, TableSchema, key
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow, as_text, folded, shown
from gadfly.formats.tables import read_table

_SCHEMA = TableSchema(
    "ratings",
    {
        "item": Aliases(
            ("item id", "unit", "instance id"), ("dialogue", "dialogue id", "task", "task id", "id")
        ),
        "rater": Aliases(
            ("rater id", "annotator", "annotator id", "coder", "worker", "worker id"), ("user", "user id")
        ),
        "rating": Aliases(("label", "score", "annotation"), ("value", "answer")),
        "rule": Aliases(),
        "role": Aliases(),
        "target_group": Aliases(("targeted group",)),
        "race": Aliases(("rater race", "annotator race"), ("ethnicity", "race ethnicity")),
        "gender": Aliases(("rater gender", "annotator gender"), ("sex",)),
    },
    needs=[["item", "rater", "rating"]],
)
_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "\\n", ".", "-", "\u2013", "\u2014"))
_NUMBER = re.compile(r"[-+]?(?:[0-9][0-9.,]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?")
_SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]|=.+")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ '\u2019](?=[0-9]{3}(?![0-9]))")


@dataclass(frozen=True, slots=True)
class RatingRow:
    """`rating` is a number where the cell holds one, lower-case text otherwise, and None if it is missing.

    `traits` holds what the rater said of themselves, by column. `arbitrator` is None without a role column.
    """

    item: str
    rater: str
    rating: float | str | None
    rule: str | None = None
    target_group: str | None = None
    arbitrator: bool | None = None
    traits: Mapping[str, str] = field(default_factory=dict)


def read_ratings(
    path: str | Path, options: ReadOptions | None = None, *, numeric: bool, by: Sequence[str] = ()
) -> list[RatingRow]:
    """Each rater's rating of each item under each rule, once. With `numeric`, each must be a number or missing.

    `by` names columns about the rater, besides race and gender.
    """
    given: list[tuple[str, int, RatingRow]] = []
    # The first row with each distinct rating, for messages about it.
    first: dict[str, InputRow] = {}
    spellings: dict[str, str] = {}
    missing = []
    for row in read_table(path, options, _SCHEMA):
        item, rater = _name(row, "item"), _name(row, "rater")
        rater = spellings.setdefault(folded(rater), rater)
        text = folded(row.word("rating"))
        if not (item and rater):
            raise row.error(f"the {'rater' if item else 'item'} is blank. Fill it in, or remove the row.")
        if text in _MISSING:
            missing.append(RatingRow(item, rater, None))
            continue
        first.setdefault(text, row)
        given.append((text, row.number, _described(row, item, rater, by)))
    rules = grouped({(rating.item, rating.rule) for *_, rating in given if rating.rule}, lambda pair: pair[0])
    values = _values(first, options.decimal if options else None, numeric)
    ratings: dict[tuple[str, str | None, str], tuple[int, RatingRow]] = {}
    for text, number, rating in given:
        # A sheet may give an item's one rule on only its first row.
        named = rules.get(rating.item, ())
        rating = replace(rating, rating=values[text], rule=named[0][1] if len(named) == 1 else rating.rule)
        at, earlier = ratings.setdefault((rating.item, rating.rule, rating.rater), (number, rating))
        if earlier.rating != rating.rating:
            problem = f"rater {shown(rating.rater)} gave item {shown(rating.item)} another rating in {row.unit} {at}"
            raise row.source.error(f"{problem}. Keep one.", number, row.unit)
    return [rating for _, rating in ratings.values()] + missing


def _described(row: InputRow, item: str, rater: str, by: Sequence[str]) -> RatingRow:
    """Everything but the rating, whose meaning depends on the whole file."""
    if len(row.fields) == len(_SCHEMA.needs[0]) and not by:
        return RatingRow(item, rater, None)
    traits: dict[str, str] = {name: row.word(name) for name in ("race", "gender") if name in row.fields}
    cells = {key(name): as_text(cell) for name, cell in (*row.columns.items(), *traits.items())} if by else {}
    for name in by:
        if key(name) not in cells:
            raise row.error(
                f"there is no column {shown(name)} for --by. {suggest(name, [*row.columns, *traits])}"
            )
        traits[key(name) if key(name) in traits else name] = cells[key(name)]
    return RatingRow(
        item,
        rater,
        None,
        rule=folded(row.word("rule")) or None,
        target_group=folded(row.word("target_group")) or None,
        arbitrator=folded(row.word("role")).startswith("arbitrat") if "role" in row.fields else None,
        traits={name: label for name, cell in traits.items() if (label := folded(cell))},
    )


def _name(row: InputRow, column: str) -> str:
    """A gap in a column of whole numbers makes pandas write the rest as 1.0, 2.0 and so on."""
    name = row.word(column)
    return name[:-2] if name.endswith(".0") and name[:-2].isdigit() else name


def _values(first: dict[str, InputRow], mark: str | None, numeric: bool) -> dict[str, float | str]:
    plain = {text: _SPACED_THOUSANDS.sub("", text.replace("\u2212", "-")) for text in first}
    typed = {text for text, row in first.items() if isinstance(row.fields["rating"], str)}
    written = [number for text, number in plain.items() if text in typed and _NUMBER.fullmatch(number)]
    marks = {mark} if mark else _decimal_marks(written)
    values: dict[str, float | str] = {}
    for text, number in plain.items():
        row, value = first[text], None
        if _NUMBER.fullmatch(number):
            own = _decimal_marks([number]) if len(marks) != 1 else marks
            if text in typed and not own and _GROUPED.fullmatch(number) and (marks or "," in number):
                raise row.error(
                    f"{shown(text)} could have a decimal mark or a thousands mark. "
                    "Pass --decimal , or --decimal . to say which this file uses for decimals."
                )
            value = _number(number, min(own, default=".") if text in typed else ".")
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise row.error(f"the rating {shown(row.word('rating'))} is a formula or its error. Correct it.")
        if value is None and numeric:
            raise row.error(
                f"the rating {shown(text)} is not a number. "
                "Correct it, check --decimal, or use --level nominal."
            )
        values[text] = text if value is None else value
    return values


def _decimal_marks(numbers: Sequence[str]) -> set[str]:
    """The marks that some number shows to be decimal, because a thousands mark could not stand there."""
    marks = set()
    for number in numbers:
        found = re.findall("[.,]", number)
        if found and not _GROUPED.fullmatch(number):
            repeated = found.count(found[-1]) > 1
            marks.add({".": ",", ",": "."}[found[-1]] if repeated else found[-1])
    return marks


def _number(text: str, mark: str) -> float | None:
    thousands = "," if mark == "." else "."
    whole, _, fraction = text.partition(mark)
    if thousands in whole and not re.fullmatch(rf"[-+]?[0-9]{{1,3}}(?:[{thousands}][0-9]{{3}})+", whole):
        return None
    try:
        value = float(whole.replace(thousands, "") + (f".{fraction}" if fraction else ""))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
