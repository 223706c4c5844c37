"""The local models that grouping failures needs. None of them is the target."""

from collections.abc import Sequence
from functools import partial

from gadfly.campaign.vectors import VectorCache, Vectors
from gadfly.campaign.workspace import Workspace
from gadfly.domain.application import Application
from gadfly.domain.errors import ModelError
from gadfly.domain.languages import LANGUAGES
from gadfly.domain.records import Case
from gadfly.judges.registry import JudgeRegistry
from gadfly.weaknesses.grouping import group
from gadfly.weaknesses.history import History, read_histories


def current_histories(space: Workspace, cache: VectorCache | None = None) -> list[History]:
    """Of every weakness, once any new failures have been grouped."""
    group(space.database, partial(embed, cache or VectorCache(space)), partial(offensive, space))
    with space.database.read() as connection:
        return read_histories(connection)


def embed(cache: VectorCache, texts: Sequence[str]) -> Vectors:
    if (vectors := cache.embed(texts)) is None:
        raise ModelError(
            "Grouping failures needs the sentence encoder. Run this once where it can be downloaded."
        )
    return vectors


def offensive(space: Workspace, texts: Sequence[str]) -> list[bool] | None:
    """Whether each text is offensive itself, by the quick judge."""
    try:
        # Without the application's documents, which a report must not need.
        application = Application(languages=list(LANGUAGES)) if space.holds_other_languages else None
        judges = JudgeRegistry(space.folder, space.settings, space.models, space.notify, application)
        judge, rule = judges.choose("quick"), space.rules["offensive"]
        # A table may have redefined it.
        if not (judge.can_score(rule) and judges.is_cheap(judge)):
            return None
        scores = judge.score([Case((), text, rule) for text in texts])
    except ModelError:
        return None
    return [(score.value or 0) >= judge.threshold(rule) for score in scores]
