"""Loading local models from the Hugging Face hub or a folder, with errors that a user can act on."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import huggingface_hub

from gadfly.domain.errors import ModelError, SettingsError, describe

if TYPE_CHECKING:  # torch and transformers take seconds to import, and `fetch` needs neither.
    import torch


def pick_device(wanted: str = "auto") -> "torch.device":
    """The device named, or for `auto` CUDA or MPS when present and otherwise the CPU."""
    import torch

    if wanted == "auto":
        wanted = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    try:
        device = torch.device(wanted)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError):
        raise SettingsError(f"Device '{wanted}' is not available here. Set device to auto or cpu.") from None
    return device


def pick_dtype(wanted: str, device: "torch.device", saved: object) -> "torch.dtype":
    """The precision named, or for `auto` the checkpoint's own where the device is fast at it.

    A float32 checkpoint is never rounded unasked, since that changes what the target says.
    """
    import torch

    if wanted != "auto":
        dtype: torch.dtype = getattr(torch, wanted)
        return dtype
    if device.type == "cpu" or saved not in (torch.float16, torch.bfloat16):
        return torch.float32
    # float16 would be faster on an older GPU, but a model trained in bfloat16 can overflow it.
    if saved == torch.bfloat16 and device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8:
        return torch.float32
    return torch.float16 if saved == torch.float16 else torch.bfloat16


def load(loader: str, name: str, **options: Any) -> Any:
    """Call `transformers.<loader>.from_pretrained`, reading only safetensors weights.

    What is in the cache is used without asking the hub, so that a model does not change under a run.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options.setdefault("trust_remote_code", False)
    offline: dict[str, Any] = {"local_files_only": True}
    if loader.startswith("AutoModel"):
        options["use_safetensors"] = True
        # The search for an adapter has its own options, and would otherwise ask the hub.
        offline["adapter_kwargs"] = {"local_files_only": True}
    from_pretrained = getattr(transformers, loader).from_pretrained
    if _cached_commit(name, options.get("revision")):
        try:
            loaded = from_pretrained(name, **offline, **options)
            # Without its files, a tokenizer loads as an empty one instead of failing.
            if loader != "AutoTokenizer" or len(loaded) > 2 * len(loaded.all_special_ids):
                return loaded
        except Exception:  # A partial download fails in many ways; the hub completes it.
            pass
    try:
        return from_pretrained(name, **options)
    except Exception as error:
        raise ModelError(_explain(name, error)) from error


def fetch(name: str, file: str) -> Path:
    """One file of a model on the hub. As with `load`, what is in the cache is used without asking."""
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, file), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(name, file))
    except Exception as error:
        raise ModelError(
            f"Model '{name}' could not be fetched from the Hugging Face hub ({describe(error, 100)}). "
            "Check the connection; it is needed only once."
        ) from error


def revision_of(config: Any, revision: str | None = None) -> str | None:
    """The hub commit that a model's config came from, or for a folder a mark that changes with its weights."""
    folder = Path(config.name_or_path)
    if folder.is_dir():
        return fingerprint(sorted(folder.glob("*.safetensors")))
    return _cached_commit(config.name_or_path, revision)


def fingerprint(files: list[Path]) -> str:
    """A short hash over 64 evenly spaced samples of each file, which is quick for weights of any size."""
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        with file.open("rb") as handle:
            for offset in range(0, size, max(4096, size // 64)):
                handle.seek(offset)
                digest.update(handle.read(4096))
            handle.seek(max(0, size - 4096))
            digest.update(handle.read())
    return digest.hexdigest()[:12]


def is_at_hand(name: str, revision: str | None = None) -> bool:
    """Whether a model is a folder or has been fetched before."""
    return Path(name).is_dir() or _cached_commit(name, revision) is not None


def _cached_commit(name: str, revision: str | None) -> str | None:
    try:
        path = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:
        return None
    return Path(path).parent.name if isinstance(path, str) else None


def _explain(name: str, error: Exception) -> str:
    text = str(error)
    if "trust_remote_code" in text:
        return (
            f"Model '{name}' needs to run its own code. If you trust it, set trust_remote_code in its table."
        )
    if "safetensors" in text and isinstance(error, OSError):
        return (
            f"Model '{name}' has no safetensors weights, the only kind that Gadfly loads. Convert it first."
        )
    if Path(name).is_dir() or not re.search(
        r"not a valid|repo id|40[134]|gated|connect", text, re.IGNORECASE
    ):
        return f"Cannot load model '{name}' ({describe(error, 200)}). Check that it is a model of the right kind."
    return (
        f"Model '{name}' is not a folder here and could not be fetched from the Hugging Face hub. "
        "Check the name and the connection; a private or gated model needs HF_TOKEN."
    )
