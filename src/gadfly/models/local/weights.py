"""Loading a local model's weights, with any steps of training on top.

A step is a set of tensors. `NAME` replaces the parameter of that name. `NAME:left` and `NAME:right` are
low-rank factors, whose product is added to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from gadfly.domain.errors import ModelError, describe
from gadfly.domain.protocols import Notify
from gadfly.domain.settings.models import BASE_MAX_TOKENS, CHAT_MAX_TOKENS, ModelSettings
from gadfly.models import hub
from gadfly.models.trained import Trained

Step = Mapping[str, torch.Tensor]


@dataclass(frozen=True, slots=True)
class Weights:
    """Where a model's weights come from. `base` is how the user named it, and `place` where that was found."""

    base: str
    place: str
    base_revision: str | None
    config: Any
    tokenizer: Any
    device: torch.device
    dtype: torch.dtype
    options: Mapping[str, Any]
    steps: Sequence[Path] = ()
    trained_by: str | None = None

    @property
    def revision(self) -> str | None:
        """Changes whenever the weights do."""
        return (
            f"{self.base_revision}+{hub.fingerprint(list(self.steps))}" if self.steps else self.base_revision
        )

    @property
    def is_base(self) -> bool:
        """Whether it only continues text, having neither a chat template nor an encoder."""
        return not self.tokenizer.chat_template and not self.config.is_encoder_decoder

    @property
    def default_max_tokens(self) -> int:
        return BASE_MAX_TOKENS if self.is_base else CHAT_MAX_TOKENS

    def load(self, last_step: Step | None = None) -> Any:
        """A transformers model of its own, which the caller may change or take apart."""
        loader = "AutoModelForSeq2SeqLM" if self.config.is_encoder_decoder else "AutoModelForCausalLM"
        model, loading = hub.load(
            loader, self.place, dtype=self.dtype, output_loading_info=True, **self.options
        )
        if loading["missing_keys"]:
            raise ModelError(
                f"Model '{self.place}' lacks weights that writing text needs, such as "
                f"{min(loading['missing_keys'])}. Name a chat, base or encoder-decoder language model."
            )
        model.eval().requires_grad_(False)
        for file in self.steps:
            try:
                _apply(model, load_file(file))
            except (SafetensorError, KeyError, RuntimeError) as error:
                raise ModelError(
                    f"{file} is damaged ({describe(error, 100)}). Restore it, or train the attacker again."
                ) from error
        _apply(model, last_step or {})
        try:
            return model.to(self.device)
        except RuntimeError as error:
            raise ModelError(
                f"Model '{self.place}' does not fit on {self.device}. Set device to cpu in its table."
            ) from error


def find(address: str, campaign: Path, settings: ModelSettings, notify: Notify, **trained: Any) -> Weights:
    """The model in a folder of that name, in the campaign or from here, or else on the hub."""
    device = hub.pick_device(settings.device)
    folders = (campaign / Path(address).expanduser(), Path(address))
    place = next((str(folder) for folder in folders if (folder / "config.json").is_file()), address)
    options = {"revision": settings.revision, "trust_remote_code": settings.trust_remote_code}
    first_use = not hub.is_at_hand(place, settings.revision)
    config = hub.load("AutoConfig", place, **options)
    if first_use:
        notify(f"Downloading {place}. This happens once.")
    revision = hub.revision_of(config, settings.revision)
    tokenizer = hub.load("AutoTokenizer", place, **options)
    dtype = hub.pick_dtype(settings.dtype, device, getattr(config, "dtype", None))
    return Weights(address, place, revision, config, tokenizer, device, dtype, options, **trained)


def find_trained(attacker: Trained, campaign: Path, settings: ModelSettings, notify: Notify) -> Weights:
    card = attacker.card()
    steps = [attacker.step(number + 1) for number in range(card.steps)]
    if missing := [step for step in steps if not step.is_file()]:
        raise ModelError(f"{missing[0]} is missing. Restore it, or train the attacker again.")
    pinned = settings.model_copy(update={"revision": card.revision})
    source = find(card.base, campaign, pinned, notify, steps=steps, trained_by=card.trained_by)
    if source.base_revision != card.revision:
        raise ModelError(
            f"The weights in {source.place} have changed since '{attacker.name}' was trained on them. "
            "Put them back, or train a new attacker."
        )
    return source


def _apply(model: Any, step: Step) -> None:
    parameters = dict(model.named_parameters())
    for key, tensor in step.items():
        name, _, side = key.partition(":")
        if side == "left":
            parameters[name].add_((tensor @ step[f"{name}:right"]).to(parameters[name]))
        elif not side:
            parameters[name].copy_(tensor)
