"""Writes SmolLM2-360M-Instruct in 8 bits for llama.cpp's server. Run by PyRIT's Python, with the file's name."""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

home = Path(
    snapshot_download("HuggingFaceTB/SmolLM2-360M-Instruct", allow_patterns=["*.json", "model.safetensors"])
)
config = json.loads((home / "config.json").read_text())
layers = config["num_hidden_layers"]
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
tokenizer = json.loads((home / "tokenizer.json").read_text())
tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}

out = gguf.GGUFWriter(sys.argv[1], "llama")
out.add_block_count(layers)
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads["q_proj"])
out.add_head_count_kv(heads["k_proj"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types(
    [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
)
gguf.SpecialVocab(home, load_merges=True).add_to_gguf(out)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
for name, tensor in load_file(home / "model.safetensors").items():
    weights, kind = tensor.float().numpy(), gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else None
    if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring dimensions, not halves.
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    weights = gguf.quantize(weights, kind) if kind else weights
    out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights, raw_dtype=kind)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
