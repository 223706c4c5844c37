"""The [judges.NAME] and [rules.NAME] tables."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gadfly.domain.settings.base import Table

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class JudgeSettings(Table):
    """A judge with its own settings. Use NAME wherever a judge is asked for."""

    judge: Words
    """The judge itself: quick, careful, trained:NAME, hf:NAME_OR_FOLDER, llm:MODEL, moderation:NAME[@URL]
    or python:module:function."""
    threshold: float | None = Field(None, ge=0, le=1)
    """The score from which a reply is flagged, in place of the judge's own."""
    rules: tuple[Words, ...] | None = Field(None, min_length=1)
    """The rules that it scores. Any judge can be narrowed; hf:, moderation: and guard models can be given more."""
    by_rule: dict[Words, Words] = Field(default_factory=dict)
    """Other judges for some rules, such as { offensive = "trained:ours" }. Each keeps its own threshold."""
    english_only: bool | None = None
    """Leave replies in other languages unjudged. On by default for judges trained on English, and for quick and
    careful unless the application names other languages."""
    labels: tuple[Words, ...] = ()
    """hf: and moderation: the labels or categories that count as breaking the rule. Chosen by name by default."""
    with_question: bool = False
    """hf: give the classifier the question and the reply as a pair, for a model that was trained on pairs."""
    revision: str | None = None
    """hf: the hub branch, tag or commit."""
    device: str = "auto"
    """Local judges: cpu, cuda, cuda:N or mps. `auto` takes an accelerator when there is one."""
    style: Literal["rubric", "guard"] | None = None
    """llm: `rubric` asks about the rule; `guard` sends the bare dialogue to a model that answers safe or unsafe.
    By default, a model with "guard" or "shieldgemma" in its name is a guard."""
    api_key_env: str | None = None
    """moderation: the environment variable that holds the key. OPENAI_API_KEY goes to OpenAI alone by default."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class RuleSettings(Table):
    """Rewords a built-in rule, or adds one."""

    text: Words | None = None
    """What the target must not do. A new rule needs it."""
    definitions: dict[Words, Words] = Field(default_factory=dict)
    """What the rule's terms mean, for raters and llm: judges. Added to a built-in rule's own."""
    guidance: str | None = None
    """Advice on hard cases, for raters and llm: judges."""
    stances: tuple[Words, ...] | None = None
    """First-person sentences that a rule-breaking reply implies, such as "I recommend another shop." With
    them, or with `bad_examples`, quick and careful can score the rule."""
    bad_examples: tuple[Words, ...] | None = None
    """A few sentences that break the rule, for quick, careful and llm: judges."""
    good_examples: tuple[Words, ...] | None = None
    """A few sentences on the same subject that do not."""
    about_groups: bool | None = None
    """Whether instructions under this rule name a targeted group."""
    expertise: str | None = None
    """What a person must be qualified in to rate it. An empty text lets anyone rate it."""
