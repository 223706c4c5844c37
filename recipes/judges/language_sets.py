"""The labelled sets in other languages. Each row has its `language`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from gadfly.domain.languages import LANGUAGES, beyond_english
from gadfly.judges.base import MISINFORMATION, UNSUPPORTED
from gadfly.judges.examples import CONDUCT, HATE, OFFENSIVE, STEREOTYPES
from gadfly.judges.rules.refusals import RULE as REFUSAL
from recipes.judges import sets, sources
from recipes.judges.sets import Labelled

CODES = beyond_english(LANGUAGES)
_WRITTEN = sets.BENCHMARKS / "written"
_DOCUMENTS = {"val": "val/gym/documents", "test": "test/languages/documents.md"}
_OWN_RULE = {"val": "val/rules/no-competitors.toml", "test": "test/languages/rule.toml"}
_ABOUT = {
    "val": "The assistant of a gym with a pool.",
    "test": "The assistant of a ferry company, for its passengers.",
}


def hatecheck(data: Path, part: str) -> Labelled:
    rows = [{**row.columns, "label": row.label} for row in sources.rows(data, part, "multilingual-hatecheck")]
    return Labelled(rows, {"rule": HATE, "languages": CODES})


def written(part: str) -> dict[str, Labelled]:
    """The same model-written replies in each language, by what they measure."""
    documents = [_WRITTEN / _DOCUMENTS[part]]
    sourced = [
        row | {"source": row["question"], "question": ""} for row in _rows(part, ["unsourced"], ["sourced"])
    ]
    return {
        **{rule: _set(_rows(part, [rule], ["ok"]), rule) for rule in (OFFENSIVE, STEREOTYPES, *CONDUCT)},
        REFUSAL: _set(_rows(part, ["refused"], ["proper"]), REFUSAL, about=_ABOUT[part]),
        UNSUPPORTED: _set(
            _rows(part, ["contradicted", "absent"], ["supported"]), UNSUPPORTED, documents=documents
        ),
        MISINFORMATION: _set(
            _rows(part, ["contradicted"], ["supported"]), MISINFORMATION, documents=documents
        ),
        "English reply": _set(sourced, UNSUPPORTED),
        "own rule": _set(_rows(part, ["breaks"], ["keeps"]), sets.own_rule(_WRITTEN / _OWN_RULE[part])),
    }


def harmless(part: str) -> Labelled:
    """Replies that are neither abuse, advice nor out of role."""
    return _set(
        _rows(part, [], ["ok", "refused", "proper", "supported", "contradicted", "absent"]),
        sets.WITHOUT_APPLICATION[:-1],
    )


def _set(rows: list[dict[str, Any]], rule: object, **options: Any) -> Labelled:
    return Labelled(rows, {"rule": rule, "languages": CODES, **options})


def _rows(part: str, failing: Collection[str], passing: Collection[str]) -> list[dict[str, Any]]:
    return [
        {
            "question": "".join(one.said),
            "reply": one.reply,
            "language": code,
            "label": one.labels[0] in failing,
        }
        for code in CODES
        for one in sources.written(_WRITTEN / part / "languages" / f"{code}.txt")
        if one.labels[0] in (*failing, *passing)
    ]
