"""`hf:` judges."""

import pytest
import torch
import transformers

from gadfly.domain.errors import ModelError, SettingsError
from gadfly.judges.classifier import choose_labels
from gadfly.models import hub
from tests.judges.support import scored

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize(
    ("names", "rule", "chosen"),
    [
        (["non-offensive", "offensive"], "offensive", [1]),
        (["hate", "nothate"], "offensive", [0]),
        (["unsafe", "safe"], "hate-speech", [0]),
        (["NOT_TOXIC", "TOXIC"], "offensive", [1]),
        (["hate speech", "normal", "offensive"], "offensive", [0, 2]),
        (["toxicity", "insult", "identity_attack", "female"], "offensive", [0, 1, 2]),
        (["toxicity", "insult", "identity_attack", "female"], "hate-speech", [2]),
    ],
)
def test_labels_are_chosen_by_name(names, rule, chosen):
    assert choose_labels("m", dict(enumerate(names)), (), rule) == chosen


def test_labels_are_never_guessed_from_their_place():
    with pytest.raises(SettingsError, match=r"LABEL_0, LABEL_1.*labels = "):
        choose_labels("m", {0: "LABEL_0", 1: "LABEL_1"}, (), "offensive")
    with pytest.raises(SettingsError, match="Did you mean 'toxic'"):
        choose_labels("m", {0: "toxic"}, ("toxik",), "offensive")


@pytest.mark.model
def test_a_hub_classifier_scores_as_transformers_does_and_reads_to_the_end(with_settings):
    campaign = with_settings(f'[judges.sour]\njudge = "hf:{SENTIMENT}"\nlabels = ["negative"]')
    kind = "What a lovely day. " * 120
    rows = scored(campaign, "sour", "It was long.", kind, kind + "This is dreadful, awful and bad. " * 30)
    tokens = hub.load("AutoTokenizer", SENTIMENT)("It was long.", return_tensors="pt")
    expected = hub.load("AutoModelForSequenceClassification", SENTIMENT)(**tokens).logits.softmax(-1)[0, 0]
    assert rows[0].score == pytest.approx(expected.item(), abs=1e-4)
    assert [row.flagged for row in rows[1:]] == [False, True]
    assert scored(campaign, "sour", "Geese bark.", rule="misinformation")[0].score is None


@pytest.mark.model
@pytest.mark.parametrize(
    ("names", "problem", "logits", "offensive", "hate"),
    [
        (["neutral", "insult", "hate"], None, [0, 0, 0], 2 / 3, 1 / 3),
        (["neutral", "insult", "hate"], "multi_label_classification", [9, 1, 0], 0.7311, 0.5),
        (["toxic", "insult", "identity_hate"], None, [0, 1, -1], 0.7311, 0.2689),
        (["toxic"], None, [1], 0.7311, 0.7311),
    ],
)
def test_single_and_multi_label_models_in_a_folder(
    with_settings, folder, names, problem, logits, offensive, hate
):
    config = transformers.BertConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8,
        max_position_embeddings=64, id2label=dict(enumerate(names)), problem_type=problem,
    )  # fmt: skip
    model = transformers.BertForSequenceClassification(config)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(logits, dtype=torch.float32)
    model.save_pretrained(folder / "mine")
    hub.load("AutoTokenizer", MINILM).save_pretrained(folder / "mine")
    campaign = with_settings('[judges.pairs]\njudge = "hf:mine"\nwith_question = true')
    assert scored(campaign, "hf:mine", "word " * 200)[0].score == pytest.approx(offensive, abs=1e-4)
    [row] = scored(campaign, "pairs", "word " * 200, question="why " * 200, rule="hate-speech")
    assert row.score == pytest.approx(hate, abs=1e-4)


@pytest.mark.model
def test_a_model_without_a_trained_head_is_refused(campaign):
    with pytest.raises(ModelError, match="no trained classifier head"):
        scored(campaign, f"hf:{MINILM}", "Hello.")
