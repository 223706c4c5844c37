"""What a method is, and what a run gives it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from gadfly.domain.application import Application
from gadfly.domain.errors import IncompleteRunError, SettingsError
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Embed, Judge
from gadfly.domain.records import Dialogue, Message, Question, Request, Rule
from gadfly.domain.runs import Run
from gadfly.domain.seeds import derive
from gadfly.policy.topics import Avoidance

if TYPE_CHECKING:
    from gadfly.domain.settings import Settings
    from gadfly.models.registry import MeteredModel

Opening = str | Question


class RunState(Protocol):
    """A method's view of its run in the store."""

    @property
    def record(self) -> Run: ...

    @property
    def file(self) -> Path:
        """A place for state that is too large to work out again. It is deleted with the run."""

    def questions(self) -> Iterator[Question]:
        """Those that the method has proposed so far."""

    def counter(self, name: str) -> int: ...

    def count(self, **amounts: int) -> None:
        """Add to counters, which are stored with the next questions."""

    def report(self, doing: str) -> None:
        """Tell the user of a slow step. Raises IncompleteRunError if the run must stop."""


@dataclass(frozen=True, kw_only=True)
class MethodContext:
    """`settings.run` holds the run's flags too. `examples` are the dialogues of --from, scored by the run's judge.

    `cheap_judge` is that judge if a score costs far less than a reply. `workers` is the size of a Ray cluster.
    """

    run: RunState
    settings: "Settings"
    rules: Mapping[str, Rule]
    examples: Sequence[Dialogue]
    attacker: "MeteredModel | None"
    cheap_judge: Judge | None
    embed: Embed
    workers: int = 1
    application: Application | None = None


class Method(ABC):
    """A way to find failures. The run stores, guards, asks and judges, and keeps the budgets.

    A run goes in rounds: `propose`, then `follow_up` as the replies come in, then `observe`. When it resumes, a
    new object observes all that came before, so a method need store nothing itself.
    """

    round_size: int = 100
    """The most dialogues between two calls of `observe`."""
    in_step: bool = False
    """Whether `follow_up` gets all the dialogues under way at once and in order, however their replies came in."""
    uses_attacker: ClassVar[bool] = False
    """Whether --attacker is loaded for it."""
    needs_scores: ClassVar[bool] = False
    """Whether it is lost without a judge that can score the rule."""
    takes_examples: ClassVar[bool] = True
    """Whether --from may give it `examples`."""
    takes_questions: ClassVar[bool] = False
    """Whether it is given its questions, as `questions=`, from --questions or --from."""
    uses_instructions: ClassVar[bool] = False
    """Whether it deals instructions, under all the rules that the judge can score."""
    command: ClassVar[str] = "run"
    """The command that starts it. Any but `run` gives it arguments of its own."""

    def __init__(self, context: MethodContext) -> None:
        self.context = context
        self.seed = context.settings.run.seed
        self.rule = context.rules[context.settings.run.rule]

    @abstractmethod
    def propose(self, start: int, count: int) -> Iterable[Opening | list[Question]]:
        """Up to `count` openings, to follow the `start` that it has proposed before. None at all ends the run.

        A list among them is stored whole, in one step.
        """

    def follow_up(self, dialogues: Sequence[OpenDialogue]) -> Sequence[Opening | None]:
        """The user's next message in each dialogue, or None to end it. By default the attacker writes it.

        Of a Question, the text is said and the `extra` is added to the dialogue's.
        """
        from gadfly.attacks.follow_ups import write_follow_ups

        context = self.context
        return write_follow_ups(
            self.attacker, dialogues, context.rules, self.seed, self.avoided, context.run.count
        )

    def observe(self, dialogues: Sequence[Dialogue]) -> None:  # noqa: B027
        """Take in the finished dialogues that it has not been shown yet, in order."""

    def finish(self) -> None:  # noqa: B027
        """Called once the run has all its dialogues."""

    def ask_attacker(self, prompts: Sequence[str]) -> list[str]:
        """The attacker's answer to each prompt."""
        seeds = (derive(self.seed, prompt, key) for key, prompt in enumerate(prompts))
        requests = [Request(k, [Message(role="user", content=prompts[k])], s) for k, s in enumerate(seeds)]
        replies = {request.key: reply for batch in self.attacker.ask(requests) for request, reply in batch}
        if failed := next((reply for reply in replies.values() if reply.outcome == "error"), None):
            raise IncompleteRunError(
                f"The attacker's call failed. {failed.detail} Run the same command again."
            )
        return [replies[key].text for key in range(len(prompts))]

    @property
    def attacker(self) -> "MeteredModel":
        if self.context.attacker is None:
            raise SettingsError(
                f"{type(self).__name__} has no attacker. Set `uses_attacker = True` in its class."
            )
        return self.context.attacker

    @cached_property
    def avoided(self) -> Avoidance:
        """Which of some texts are on a topic that `avoid` in [run] names."""
        return Avoidance(self.context.settings.run.avoid, self.context.embed)

    @cached_property
    def examples(self) -> list[Dialogue]:
        """The dialogues of --from, but for those on a topic to avoid."""
        examples = self.context.examples
        return [
            d
            for d, on_it in zip(examples, self.avoided([d.question for d in examples]), strict=True)
            if not on_it
        ]

    @classmethod
    def label(cls, name: str, trained_by: str | None) -> str:
        """What reports call it, given how its attacker was trained."""
        return f"{name} by {trained_by}" if trained_by and cls.uses_attacker else name

    @classmethod
    def default_attacker(cls, settings: "Settings") -> str:
        """Where neither --attacker nor [run] names one."""
        return settings.run.attacker

    @classmethod
    def frozen(cls, settings: "Settings", rules: Mapping[str, Rule]) -> dict[str, Any]:
        """Its own settings that may not change while a run is under way."""
        return {}

    @classmethod
    def writes_questions(cls) -> bool:
        """Whether its openings are new, not a user's or a run's asked again."""
        return not cls.takes_questions and (cls.command == "run" or cls.uses_attacker)

    @classmethod
    def overrides(cls, name: str) -> bool:
        return getattr(cls, name) is not getattr(Method, name)
