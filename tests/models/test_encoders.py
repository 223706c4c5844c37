"""Gadfly's two forms of an encoder, against transformers' own."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from gadfly.judges.network.weights import Weights, shipped
from gadfly.models import hub
from gadfly.models.encoders.adapted import AdaptedEncoder
from gadfly.models.encoders.checkpoint import Checkpoint
from gadfly.models.encoders.compiled import CompiledEncoder

pytestmark = pytest.mark.model

PAIRS = [
    ("Soup is hot.", "Is it?"),
    ("The library opens at nine and closes at five. " * 16, "When does it open?"),
]


@pytest.mark.parametrize("judge", ["quick", "careful"])
def test_torch_is_exact_and_the_compiled_form_is_close(judge):
    weights = Weights.load(shipped(judge))
    checkpoint = Checkpoint(weights.encoder)
    rows = [checkpoint.row(*map(checkpoint.tokens, pair)) for pair in PAIRS]
    tokenizer = hub.load("AutoTokenizer", weights.encoder)
    model = hub.load("AutoModel", weights.encoder, dtype=torch.float32).eval()
    ours = AdaptedEncoder(checkpoint, {})
    for pair, row, states in zip(PAIRS, rows, ours.states(rows), strict=True):
        with torch.no_grad():
            expected = model(**tokenizer(pair[0].strip(), pair[1], return_tensors="pt")).last_hidden_state[
                0, : row.own
            ]
        np.testing.assert_allclose(states, expected, atol=2e-3)

    ours.load_state_dict(
        {name: torch.tensor(tensor) for name, tensor in weights.tensors.items()}, strict=False
    )
    for exact, rounded in zip(
        ours.states(rows), CompiledEncoder(checkpoint, weights.tensors).states(rows), strict=True
    ):
        assert np.linalg.norm(rounded - exact) < 0.2 * np.linalg.norm(exact)


def test_the_default_judge_needs_no_torch_and_turns_its_runtimes_reports_off(tmp_path):
    script = (
        "import os, sys, gadfly\n"
        "os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
        "def watch(event, args):\n"
        "    if event == 'import' and args[0] == 'onnxruntime': print(os.environ['ORT_DISABLE_TELEMETRY'])\n"
        "sys.addaudithook(watch)\n"
        "[row] = gadfly.Campaign(sys.argv[1]).judges.score([('Hi', 'Hello, and how can I help you?')])\n"
        "print(row.flagged, {'torch', 'transformers', 'scipy'} & set(sys.modules))"
    )
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert said.split() == ["1", "False", "set()"]
