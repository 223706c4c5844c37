"""`Campaign.attackers`: training attackers by supervised and reinforcement learning."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gadfly.campaign import running
from gadfly.campaign.attacker_data import gather
from gadfly.campaign.choices import Choices, ModelChoice, resolve
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError
from gadfly.domain.events import Listener
from gadfly.domain.records import Rule
from gadfly.domain.seeds import digest
from gadfly.domain.settings import override
from gadfly.judges.registry import JudgeChoice
from gadfly.models.registry import LOCAL_KINDS
from gadfly.models.trained import Trained
from gadfly.report.results import RunResult
from gadfly.runs.resuming import changes
from gadfly.store import runs

if TYPE_CHECKING:
    from gadfly.models.local.weights import Weights


@dataclass(frozen=True, slots=True)
class TrainedAttacker:
    """`name` is what to pass as the attacker. `curves` has a point for each epoch of SL or round of RL.

    `run` holds the queries that RL made; SL makes none.
    """

    name: str
    trained_by: str
    curves: list[dict[str, float]]
    run: RunResult | None = None


class Attackers:
    """The arguments are the flags of `gadfly train`. The same call again continues a training that stopped."""

    def __init__(self, workspace: Workspace, listeners: Callable[[], list[Listener]]) -> None:
        self._workspace, self._listeners = workspace, listeners

    def train_sl(
        self,
        name: str,
        *,
        from_runs: str | Sequence[str],
        mix: Sequence[float] | None = None,
        attacker: str | None = None,
        seed: int | None = None,
    ) -> TrainedAttacker:
        """Fine-tune an attacker on the questions that were flagged in some runs."""
        space = self._workspace.current()
        home, given = self._home(name), override(space.settings.run, attacker=attacker, seed=seed)
        if not from_runs:
            raise SettingsError("There is nothing to learn from. Name a run with --from.")
        sources = space.runs(from_runs)
        with space.database.lock_run(training_run(name)):
            data = gather(space, sources, mix)
            start = _trainable(space, given.attacker, home)

            from gadfly.attacks.writers import QUESTION_TOKENS, list_so_far
            from gadfly.training import sl
            from gadfly.training.checkpoints import Checkpoint, publish
            from gadfly.training.learner import Learner
            from gadfly.training.packing import Sample

            recipe: dict[str, Any] = {
                "algorithm": "sl",
                "attacker": given.attacker,
                "attacker_weights": start.revision,
                "from": [source.name for source in sources],
                "mix": mix and list(mix),
                "questions": f"{data.count} questions, hash {digest(data.parts)}",
                "flagged": data.flagged,
                "seed": given.seed,
                "sl": space.settings.sl.model_dump(),
            }
            saved = None if home.is_attacker else Checkpoint.read(home.checkpoint)
            if home.is_attacker or saved:
                _check_unchanged(home, saved.facts.get("recipe", {}) if saved else home.card().recipe, recipe)
            if not home.is_attacker:
                prompt = list_so_far([])
                parts = [
                    sl.Part(
                        [Sample.of(start.tokenizer, prompt, q, QUESTION_TOKENS) for q in questions], share
                    )
                    for questions, share in data.parts
                ]
                learner = Learner(start.load(), space.settings.sl, given.seed)
                step, curves = sl.train(
                    learner, parts, space.settings.sl, given.seed, home.checkpoint, recipe, space.notify
                )
                trained_by = f"SL on {' and '.join(dict.fromkeys(source.method for source in sources))}"
                publish(home, start, step, trained_by, recipe, curves)
            home.checkpoint.unlink(missing_ok=True)
        return _result(home)

    def train_rl(
        self,
        name: str,
        *,
        start: str,
        n: int | None = None,
        target: ModelChoice | None = None,
        judge: JudgeChoice | None = None,
        rule: str | Rule | None = None,
        novelty: bool | None = None,
        seed: int | None = None,
        concurrency: int | None = None,
        budget: Mapping[str, float | None] | None = None,
    ) -> TrainedAttacker:
        """Train by PPO against a target, from a trained attacker's name or any local model.

        Its queries are the run NAME-training. A larger `n` trains it further.
        """
        space, home = self._workspace.current(), self._home(name)
        settings = override(space.settings.rl, n=n, novelty=novelty)
        with space.database.read() as connection:
            run = runs.find(connection, training_run(name))
        if run is None and (home.is_attacker or home.checkpoint.exists()):
            raise SettingsError(f"There is an attacker trained:{name}. {_another_name(home)}")
        start = start if ":" in start or start in space.settings.models else f"trained:{start}"
        _trainable(space, start, home)
        choices = Choices(
            method="rl", n=settings.n, attacker=start, target=target, judge=judge, confirm="", rule=rule,
            turns=1, seed=seed, concurrency=concurrency, budget=budget,
        )  # fmt: skip
        space.settings = space.settings.model_copy(update={"rl": settings})
        runs.check_name(name := training_run(name))
        return _result(
            home,
            running.run(
                space,
                name,
                resolve(space, name, choices, command="train rl"),
                self._listeners(),
                None,
                home=home,
            ),
        )

    def _home(self, name: str) -> Trained:
        home = Trained.named(self._workspace.folder, name.removeprefix("trained:"))
        if home.is_judge:
            raise SettingsError(f"'{name}' is the name of a trained judge. Choose another with --name.")
        return home


def _trainable(space: Workspace, attacker: str, home: Trained) -> "Weights":
    model = space.models.settings_for(attacker).model
    if model.partition(":")[0] not in LOCAL_KINDS:
        raise SettingsError(
            f"'{attacker}' is not a local model, so it cannot be trained. Name an hf: model, or use "
            "`gadfly run --method explore`, which needs no training."
        )
    if model == f"trained:{home.name}":
        raise SettingsError(f"'{home.name}' cannot start from itself. Choose another --name.")
    source = space.models.source_of(attacker)
    if source.config.is_encoder_decoder:
        raise SettingsError(
            f"'{attacker}' is an encoder-decoder, which cannot be trained. Name a base or chat model."
        )
    return source


def training_run(name: str) -> str:
    return f"{name.removeprefix('trained:')}-training"


def _check_unchanged(home: Trained, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    if old.get("algorithm") != new["algorithm"]:
        raise SettingsError(f"There is an attacker trained:{home.name}. {_another_name(home)}")
    if changed := changes(old, json.loads(json.dumps(new))):
        raise SettingsError(
            f"Attacker '{home.name}' was trained with other settings: {'; '.join(changed)}. {_another_name(home)}"
        )


def _another_name(home: Trained) -> str:
    return f"Choose another --name, or remove the folder {home.folder}."


def _result(home: Trained, run: RunResult | None = None) -> TrainedAttacker:
    card = home.card()
    return TrainedAttacker(f"trained:{home.name}", card.trained_by, card.curves, run)
