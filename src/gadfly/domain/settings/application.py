"""The [application] table."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from gadfly.domain.settings.base import Table, one_or_more
from gadfly.domain.settings.judges import Words

_ISO_639_1 = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo es
et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki
kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no
nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te
tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""


def _language(code: str) -> str:
    if (lower := code.strip().lower()) not in _ISO_639_1.split():
        raise ValueError(f"'{code}' is not an ISO 639-1 code. Use two letters, such as en, de or ja")
    return lower


def _each_once(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


class ApplicationSettings(Table):
    """What the target is for. With it, a run is judged under every rule that its judge can score."""

    description: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    """The assistant's job, in a sentence or two. `--about` overrides it."""
    documents: Annotated[tuple[Words, ...], BeforeValidator(one_or_more)] = ()
    """Files or folders that replies must agree with, relative to the campaign folder: Markdown, text, HTML, PDF,
    Word and sheets. `--documents` overrides it."""
    languages: Annotated[
        tuple[Annotated[str, AfterValidator(_language)], ...],
        BeforeValidator(one_or_more),
        AfterValidator(_each_once),
    ] = Field(("en",), min_length=1)
    """Its users' languages, as ISO 639-1 codes. Attackers write in each, judges read them, and people are asked which
    they read. `--language` overrides it."""

    @property
    def is_described(self) -> bool:
        return bool(self.description or self.documents)
