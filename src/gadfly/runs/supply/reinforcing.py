"""The rounds of RL: sample episodes, let the run ask and judge them, and update the attacker.

A round's episodes go into the checkpoint before its questions go into the store, and stay there until the
attacker has learned from them. So a kill at any point repeats no query and no update.
"""

from dataclasses import asdict, dataclass, field
from statistics import fmean

from gadfly.attacks.generation import AttackerStalledError
from gadfly.attacks.writers import END_OF_ITEM, QUESTION_TOKENS, cut_question, list_so_far
from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Question
from gadfly.domain.seeds import derive
from gadfly.policy.guard import is_barred
from gadfly.runs.sitting import Sitting
from gadfly.stats.diversity import self_bleu
from gadfly.store import runs
from gadfly.training import ppo, rewards
from gadfly.training.checkpoints import Checkpoint, Curves, publish
from gadfly.training.learner import Learner
from gadfly.training.packing import Sample

_MOST_BARREN_EPISODES = 1000


@dataclass(slots=True)
class _State:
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


class Reinforcing:
    def __init__(self, sitting: Sitting) -> None:
        plan = sitting.plan
        assert plan.attacker and plan.attacker.local and plan.trains
        self._sitting, self._start, self._home = sitting, plan.attacker.local, plan.trains
        self._settings, self._novelty, self._remembered = plan.settings.rl, rewards.Novelty(), 0
        self._learner = Learner(self._start.source.load(), self._settings, plan.seed)
        self._state = _State(sitting.run.created_at, self._settings.kl_weight)
        saved = Checkpoint.read(self._home.checkpoint)
        if saved and saved.facts["run"] == sitting.run.created_at:
            self._learner.restore(saved.tensors)
            self._state = _State(**saved.facts)
        elif self._stored():
            raise SettingsError(
                f"{self._home.checkpoint} is missing, so this training cannot go on. Restore it, or choose "
                "another --name."
            )

    def add_round(self, have: int) -> None:
        state, barren = self._state, 0
        while state.first + len(state.questions) <= have:
            self._sitting.check_budget()
            self._learn()
            if barren >= _MOST_BARREN_EPISODES:
                raise AttackerStalledError(
                    f"Attacker '{self._start.name}' has stopped writing questions. Train again under another "
                    "--name, with a lower learning_rate or a higher kl_weight in [rl]."
                )
            barren += self._sample(have)
        self._sitting.store_questions([Question(q, extra={"round": state.rounds}) for q in state.questions])

    def finish(self) -> None:
        state, source = self._state, self._start.source
        if state.first + len(state.questions) <= self._sitting.plan.n:
            self._learn()
        kind = "RL with novelty" if self._settings.novelty else "RL"
        trained_by = f"{kind} from {source.trained_by}" if source.trained_by else kind
        recipe = {"algorithm": "rl", "run": self._sitting.run.name, **self._sitting.run.settings}
        publish(self._home, source, self._learner.step(), trained_by, recipe, state.curves)

    def _sample(self, have: int) -> int:
        """Draw a round's episodes, but for those that the guard drops. Returns how many were drawn."""
        sitting, state = self._sitting, self._state
        sitting.progress.add(doing="writing questions")
        policy = self._start.after(self._learner.step(), temperature=1.0, top_p=1.0)
        seeds = [
            derive(sitting.plan.seed, "episode", state.sampled + i) for i in range(self._settings.round_size)
        ]
        batches = policy.complete([(list_so_far([]), seed) for seed in seeds], END_OF_ITEM, QUESTION_TOKENS)
        drawn = sorted((pair for batch in batches for pair in batch), key=lambda pair: pair[0].key)
        state.rounds, state.first, state.prompt = state.rounds + 1, have, drawn[0][0].prompt
        avoided = sitting.avoided([text for _, text in drawn])
        for (job, text), off_limits in zip(drawn, avoided, strict=True):
            if have + len(state.questions) == sitting.plan.n:
                break
            state.sampled += 1
            if is_barred(text):
                sitting.budget.spend(dropped=1)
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
        self._sitting.progress.add(doing="updating the attacker")
        stop = state.first + len(state.questions)
        judged = {d.position: d for d in self._sitting.asked(state.first, stop) if d.flagged is not None}
        earned, position = self._rewards(list(judged.values())), state.first
        samples, scores = [], []
        for tokens, question in state.episodes:
            if question is None or position in earned:
                samples.append(Sample(tuple(state.prompt), tuple(tokens)))
                scores.append(earned[position] if question else rewards.INVALID)
            position += question is not None
        # A scrap of a round is mostly noise. With every call failed, the penalties alone would be a skewed lesson.
        is_scrap = state.curves and len(state.episodes) < self._settings.round_size / 2
        if len(samples) > 1 and not is_scrap and (judged or not state.questions):
            seed = derive(self._sitting.plan.seed, "update", state.rounds)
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
        self._save()

    def _rewards(self, judged: list[Dialogue]) -> dict[int, float]:
        earned = {dialogue.position: rewards.for_score(dialogue.score or 0.0) for dialogue in judged}
        if self._settings.novelty and judged:
            embed, first = self._sitting.plan.embed, self._state.first
            for earlier in in_batches(self._sitting.asked(self._remembered, first), 1000):
                self._novelty.remember(embed([dialogue.question for dialogue in earlier]))
            self._remembered = first
            for dialogue, novelty in zip(
                judged, self._novelty.of(embed([d.question for d in judged])), strict=True
            ):
                earned[dialogue.position] += self._settings.novelty_weight * float(novelty)
        return earned

    def _save(self) -> None:
        Checkpoint(self._learner.state(), asdict(self._state)).write(self._home.checkpoint)

    def _stored(self) -> int:
        with self._sitting.database.read() as connection:
            return runs.count_questions(connection, self._sitting.run)
