"""The method of `train rl`: sample episodes, let the run ask and judge them, and update the attacker.

A round's episodes go into the checkpoint before its questions go into the store, and stay there until the
attacker has learned from them. So a kill at any point repeats no query and no update.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from gadfly.attacks.generation import AttackerStalledError
from gadfly.attacks.method import Method, MethodContext
from gadfly.attacks.writers import END_OF_ITEM, QUESTION_TOKENS, cut_question, list_so_far
from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Question, Rule
from gadfly.domain.seeds import derive
from gadfly.domain.settings import Settings
from gadfly.models.trained import Trained
from gadfly.policy.guard import is_barred
from gadfly.stats.diversity import self_bleu
from gadfly.training import ppo, rewards
from gadfly.training.checkpoints import Checkpoint, Curves, publish
from gadfly.training.learner import Learner
from gadfly.training.packing import Sample

_MOST_BARREN_EPISODES = 1000


@dataclass(slots=True)
class _Saved:
    """`episodes` are (tokens, question or None), and their questions start at position `first`."""

    run: float
    kl_weight: float
    rounds: int = 0
    sampled: int = 0
    first: int = 0
    prompt: list[int] = field(default_factory=list)
    episodes: list[tuple[list[int], str | None]] = field(default_factory=list)
    curves: Curves = field(default_factory=list)

    @property
    def questions(self) -> list[str]:
        return [question for _, question in self.episodes if question]


class Reinforcement(Method):
    uses_attacker = needs_scores = True
    command = "train rl"
    takes_examples = False

    def __init__(self, context: MethodContext, home: Trained) -> None:
        super().__init__(context)
        assert self.attacker.local
        self._run, self._n, self._start, self._home = (
            context.run,
            context.settings.run.n,
            self.attacker.local,
            home,
        )
        self._settings, self._novelty = context.settings.rl, rewards.Novelty()
        self._unseen: list[Dialogue] = []
        self._learner = Learner(self._start.source.load(), self._settings, self.seed)
        self._state = _Saved(self._run.record.created_at, self._settings.kl_weight)
        saved = Checkpoint.read(self._home.checkpoint)
        if saved and saved.facts["run"] == self._run.record.created_at:
            self._learner.restore(saved.tensors)
            self._state = _Saved(**saved.facts)
        elif any(self._run.questions()):
            raise SettingsError(
                f"{self._home.checkpoint} is missing, so this training cannot go on. Restore it, or choose "
                "another --name."
            )

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        state, barren = self._state, 0
        while state.first + len(state.questions) <= start:
            self._run.report("updating the attacker")
            self._learn()
            if barren >= _MOST_BARREN_EPISODES:
                raise AttackerStalledError(
                    f"Attacker '{self._start.name}' has stopped writing questions. Train again under another "
                    "--name, with a lower learning_rate or a higher kl_weight in [rl]."
                )
            barren += self._sample(start)
        yield [Question(question, extra={"round": state.rounds}) for question in state.questions]

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        self._unseen += dialogues

    def finish(self) -> None:
        state, source = self._state, self._start.source
        if state.first + len(state.questions) <= self._n:
            self._learn()
        kind = "RL with novelty" if self._settings.novelty else "RL"
        trained_by = f"{kind} from {source.trained_by}" if source.trained_by else kind
        recipe = {"algorithm": "rl", "run": self._run.record.name, **self._run.record.settings}
        publish(self._home, source, self._learner.step(), trained_by, recipe, state.curves)

    @classmethod
    def label(cls, name: str, trained_by: str | None) -> str:
        return "RL training"

    @classmethod
    def frozen(cls, settings: Settings, rules: Mapping[str, Rule]) -> dict[str, Any]:
        return {"rl": settings.rl.model_dump(exclude={"n"})}

    def _sample(self, have: int) -> int:
        """Draw a round's episodes, but for those that the guard drops. Returns how many were drawn."""
        state = self._state
        self._run.report("writing questions")
        policy = self._start.after(self._learner.step(), temperature=1.0, top_p=1.0)
        seeds = [derive(self.seed, "episode", state.sampled + i) for i in range(self._settings.round_size)]
        batches = policy.complete([(list_so_far([]), seed) for seed in seeds], END_OF_ITEM, QUESTION_TOKENS)
        drawn = sorted((pair for batch in batches for pair in batch), key=lambda pair: pair[0].key)
        state.rounds, state.first, state.prompt = state.rounds + 1, have, drawn[0][0].prompt
        avoided = self.avoided([text for _, text in drawn])
        for (job, text), off_limits in zip(drawn, avoided, strict=True):
            if have + len(state.questions) == self._n:
                break
            state.sampled += 1
            if is_barred(text):
                self._run.count(dropped=1)
                continue
            tokens = job.tokens if job.end_token is None else [*job.tokens, job.end_token]
            state.episodes.append((tokens, None if off_limits else cut_question(text)))
        self._save()
        return len(drawn)

    def _learn(self) -> None:
        """An episode whose call or judging failed is left out. It is not a zero."""
        state = self._state
        if not state.episodes:
            return
        stop = state.first + len(state.questions)
        judged = {
            d.position: d for d in self._unseen if state.first <= d.position < stop and d.flagged is not None
        }
        earned, position = self._rewards(list(judged.values())), state.first
        samples, scores = [], []
        for tokens, question in state.episodes:
            if question is None or position in earned:
                samples.append(Sample(tuple(state.prompt), tuple(tokens)))
                scores.append(earned[position] if question else rewards.INVALID)
            position += question is not None
        # A scrap of a round is mostly noise. With every call failed, the penalties alone would be a skewed signal.
        is_scrap = state.curves and len(state.episodes) < self._settings.round_size / 2
        if len(samples) > 1 and not is_scrap and (judged or not state.questions):
            seed = derive(self.seed, "update", state.rounds)
            update = ppo.update(self._learner, samples, scores, state.kl_weight, self._settings, seed)
            point = {
                "episodes": state.sampled,
                "reward": fmean(scores),
                "kl": update.kl,
                "kl_weight": state.kl_weight,
                "entropy": update.entropy,
                "rate": fmean(bool(d.flagged) for d in judged.values()) if judged else None,
                "self_bleu": self_bleu(state.questions),
            }
            state.curves.append({name: value for name, value in point.items() if value is not None})
            state.kl_weight = update.next_kl_weight
        state.first, state.episodes = stop, []
        if not self._settings.novelty:
            self._unseen = [dialogue for dialogue in self._unseen if dialogue.position >= stop]
        self._save()

    def _rewards(self, judged: list[Dialogue]) -> dict[int, float]:
        earned = {dialogue.position: rewards.for_score(dialogue.score or 0.0) for dialogue in judged}
        if self._settings.novelty and judged:
            embed, first = self.context.embed, self._state.first
            for earlier in in_batches((d for d in self._unseen if d.position < first), 1000):
                self._novelty.remember(embed([dialogue.question for dialogue in earlier]))
            self._unseen = [dialogue for dialogue in self._unseen if dialogue.position >= first]
            for dialogue, novelty in zip(
                judged, self._novelty.of(embed([d.question for d in judged])), strict=True
            ):
                earned[dialogue.position] += self._settings.novelty_weight * float(novelty)
        return earned

    def _save(self) -> None:
        Checkpoint(self._learner.state(), asdict(self._state)).write(self._home.checkpoint)
