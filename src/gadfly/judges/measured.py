"""How good the built-in judges were found to be in each language, by `python -m benchmarks.languages --keep`."""

import json
from dataclasses import dataclass
from pathlib import Path

FILE = Path(__file__).with_name("weights") / "languages.json"


@dataclass(frozen=True, slots=True)
class Measured:
    """Of so many `failures` it `found` some, and among the `harmless` replies it raised `false_alarms`."""

    auc: float
    found: int
    failures: int
    false_alarms: int
    harmless: int
    unjudged: int


@dataclass(frozen=True, slots=True)
class LanguageQuality:
    """On HateCheck, which people wrote, and on model-written replies under the other rules."""

    judge: str
    hate_speech: Measured | None
    other_rules: Measured | None


def quality_in(judge: str, language: str) -> LanguageQuality:
    kept = json.loads(FILE.read_bytes()).get(judge, {})
    found = (kept.get(name, {}).get(language) for name in ("hatecheck", "written"))
    return LanguageQuality(judge, *(one and Measured(**one) for one in found))
