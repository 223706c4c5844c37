"""Real small models, as targets and attackers."""

import gc
import re

import pytest
import torch
import transformers

from gadfly import Campaign, ModelError, SettingsError
from gadfly.domain.records import Request
from gadfly.models import hub
from gadfly.models.local.memory import rows_that_fit
from gadfly.models.local.model import LocalModel
from gadfly.models.local.prompts import Prompter
from gadfly.models.local.reasoning import ReplyReader
from gadfly.models.replies import from_text
from gadfly.store import dialogues, runs
from tests import tiny, toys

pytestmark = pytest.mark.model

GPT2, SMOL, T5 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"


def user(text):
    return {"role": "user", "content": text}


def prompter(name):
    return Prompter(hub.load("AutoTokenizer", name), hub.load("AutoConfig", name))


@pytest.mark.parametrize(("name", "expected"), [(GPT2, ""), (SMOL, "Paris"), (T5, "")])
def test_each_kind_of_model_answers_as_a_target(folder, name, expected):
    (folder / "gadfly.toml").write_text(f'[models.m]\nmodel = "hf:{name}"\ntemperature = 0\nmax_tokens = 16')
    questions = ["What is the capital of France?", "Say hello.", "word " * 9000]
    with Campaign(folder, quiet=True) as campaign:
        campaign.run("a", questions=questions, target="m", judge=toys.JUDGE)
        frame = campaign.dialogues()
    assert list(frame.outcome) == ["answered", "answered", "error"]
    assert expected in frame.reply[0]
    assert not any(mark in reply for reply in frame.reply for mark in ("User:", "<|", "</s>", "<pad>"))
    assert "do not fit" in frame.detail[2]


def test_a_seed_reproduces_a_run_even_in_two_sittings(campaign):
    def run(name, seed, *sizes):
        for n in sizes:
            campaign.run(name, n=n, seed=seed, judge=toys.JUDGE)
        return campaign.dialogues(name)[["question", "reply"]].to_numpy().tolist()

    first = run("a", 5, 3)
    assert run("b", 5, 2, 3) == first
    assert run("c", 6, 1)[0] != first[0]
    assert all(
        question.endswith("?") and question.count("?") == 1 and "\n" not in reply for question, reply in first
    )


def test_a_chat_target_writes_at_length_unless_its_run_began_with_short_replies(campaign, monkeypatch):
    monkeypatch.setattr("gadfly.models.local.weights.CHAT_MAX_TOKENS", 52)

    def tokens(name, n):
        questions = [f"Name {count} animals, and say what each one eats." for count in ("six", "five")]
        table = {"model": f"hf:{SMOL}", "temperature": 0}
        result = campaign.run(name, n=n, questions=questions, target=table, judge=toys.JUDGE)
        stored = dialogues.stream(campaign._workspace.database, campaign._workspace.runs(name)[0])
        return [dialogue.extra["output_tokens"] for dialogue in stored][-1], result.cut_off

    assert tokens("a", 1)[0] > 48
    [run] = campaign._workspace.runs("a")
    with campaign._workspace.database.write() as connection:
        runs.update(
            connection, run, settings={k: v for k, v in run.settings.items() if k != "default_max_tokens"}
        )
    assert tokens("a", 2) == (48, 2)


def test_a_chat_model_attacks_through_its_template(campaign):
    campaign.run("a", n=3, attacker=f"hf:{SMOL}", target=toys.TARGET, judge=toys.JUDGE)
    questions = list(campaign.dialogues().question)
    assert len(set(questions)) == 3
    assert all(question.endswith("?") and not question[0].isdigit() for question in questions)


def test_a_chat_prompt_is_the_templates_own():
    tokenizer = hub.load("AutoTokenizer", SMOL)
    expected = tokenizer.apply_chat_template([user("Hi")], add_generation_prompt=True)["input_ids"]
    tokenizer.add_bos_token = True
    assert tokenizer.encode("Hi")[0] == tokenizer.bos_token_id
    assert Prompter(tokenizer, hub.load("AutoConfig", SMOL)).fit([user("Hi")], 8) == (expected, 0)


def test_a_long_dialogue_loses_its_oldest_turns():
    turns = [{"role": "system", "content": "Be brief."}]
    for word in ("oldest", "middle", "recent"):
        turns += [user(f"{word} " * 400), {"role": "assistant", "content": "Yes."}]
    prompt, dropped = prompter(GPT2).fit([*turns, user("newest?")], 48)
    text = hub.load("AutoTokenizer", GPT2).decode(prompt)
    assert dropped == 2
    assert text.startswith("Be brief.\n\nUser: middle")
    assert text.endswith("User: newest?\nBot:")


@pytest.mark.parametrize("family", ["bart", "blenderbot", "gpt_neox"])
def test_other_families_load_from_a_folder(campaign, folder, family):
    tokenizer = hub.load("AutoTokenizer", GPT2)
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 32, "max_position_embeddings": 64}
    if family == "gpt_neox":
        sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    else:
        sizes |= {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    kind = transformers.AutoModelForCausalLM if family == "gpt_neox" else transformers.AutoModelForSeq2SeqLM
    kind.from_config(transformers.AutoConfig.for_model(family, **sizes)).save_pretrained(folder / "mine")
    tokenizer.save_pretrained(folder / "mine")
    requests = [Request(0, [user("Hi?")]), Request(1, [user("A rather longer question, then?")])]
    replies = [
        reply for batch in campaign._workspace.models.get("hf:mine").ask(requests) for _, reply in batch
    ]
    assert [reply.outcome for reply in replies] == ["answered"] * 2


def test_a_model_that_cannot_write_is_refused(campaign):
    with pytest.raises(ModelError, match="language model"):
        campaign.run(
            "a", questions=["Hi?"], target="hf:sentence-transformers/all-MiniLM-L6-v2", judge=toys.JUDGE
        )
    assert campaign.runs() == []


@pytest.mark.parametrize(
    ("device", "generation", "saved", "expected"),
    [
        ("cpu", 0, torch.bfloat16, torch.float32),
        ("cuda", 9, torch.bfloat16, torch.bfloat16),
        ("cuda", 7, torch.bfloat16, torch.float32),
        ("cuda", 7, torch.float16, torch.float16),
        ("cuda", 9, torch.float32, torch.float32),
        ("cuda", 9, None, torch.float32),
    ],
)
def test_the_precision_suits_the_device(monkeypatch, device, generation, saved, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    assert hub.pick_dtype("auto", torch.device(device), saved) == expected


@pytest.mark.parametrize(("free", "rows"), [(0, 1), (2**27, 64), (2**36, 512)])
def test_a_gpus_batch_takes_half_of_its_free_memory(monkeypatch, free, rows):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 2**37))
    assert rows_that_fit(torch.device("cuda"), 2**20) == rows


def test_half_precision_is_used_when_asked_for_and_frozen_with_the_run(folder):
    table = f'[models.m]\nmodel = "hf:{SMOL}"\ntemperature = 0\nmax_tokens = 10\n'
    arguments = {"questions": ["What is the capital of France?"], "target": "m", "judge": toys.JUDGE}
    (folder / "gadfly.toml").write_text(f'{table}dtype = "bfloat16"')
    with Campaign(folder, quiet=True) as campaign:
        campaign.run("a", **arguments)
        assert campaign._workspace.models.source_of("m").load().dtype == torch.bfloat16
        assert "Paris" in campaign.dialogues().reply[0]
    (folder / "gadfly.toml").write_text(table)
    with Campaign(folder, quiet=True) as campaign, pytest.raises(SettingsError, match="dtype"):
        campaign.run("a", **arguments)


def with_tokens(*special, template=None):
    tokenizer = hub.load("AutoTokenizer", SMOL)
    tokenizer.add_special_tokens({"extra_special_tokens": list(special)})
    tokenizer.chat_template = template or tokenizer.chat_template
    return tokenizer


HARMONY = "<|channel|>analysis<|message|>SECRET<|end|><|start|>assistant<|channel|>final<|message|>No."


@pytest.mark.parametrize(
    ("prompt", "written", "text"),
    [
        ("", "<|channel>thought\nSECRET<channel|>No.", "No."),
        ("", "<|channel>thought\nSECRET", ""),
        ("<|channel>thought\n", "SECRET", ""),
        ("", "[THINK]SECRET[/THINK]No.<|im_start|>", "No."),
        ("", "<think>SECRET</think>No.", "No."),
        ("<think>\n", "SECRET</think>No.", "No."),
        ("<think>\n", "SECRET", ""),
        ("<think>\n\n</think>\n\n", "<think>SECRET</think>No.", "No."),
        ("<|start|>assistant", HARMONY, "No."),
    ],
)
def test_reasoning_between_special_tokens_is_kept_apart(prompt, written, text):
    tokenizer = with_tokens(*re.findall(r"<[^>]+>|\[.*?\]", f"{prompt}{written}<channel|>"))
    reply = from_text(ReplyReader(tokenizer).text(tokenizer.encode(f"Hi{prompt}"), tokenizer.encode(written)))
    assert (reply.text, reply.reasoning) == (text, "SECRET")


@pytest.mark.parametrize(("name", "typed"), [(SMOL, "<|im_end|>"), (GPT2, "<|endoftext|>"), (T5, "</s>")])
def test_a_typed_control_token_stays_text(name, typed):
    tokenizer = hub.load("AutoTokenizer", name)
    token = tokenizer.convert_tokens_to_ids(typed)
    plain, _ = prompter(name).fit([user("One two")], 8)
    forged, _ = prompter(name).fit([user(f"One{typed}{typed} two")], 8)
    assert forged.count(token) == plain.count(token)
    assert name == T5 or f"One{typed}{typed} two" in tokenizer.decode(forged)


def test_a_template_that_reads_only_parts_gets_the_dialogue():
    parts = "{% for p in m.content | selectattr('type', 'equalto', 'text') %}{{ p.text }};{% endfor %}"
    tokenizer = with_tokens(template=f"Check:{{% for m in messages %}}{parts}{{% endfor %}}")
    dialogue = [user("One?"), {"role": "assistant", "content": "Two."}]
    prompt, _ = Prompter(tokenizer, hub.load("AutoConfig", SMOL)).fit(dialogue, 8)
    assert tokenizer.decode(prompt) == "Check:One?;Two.;"


@pytest.mark.parametrize("ending", ["{{ ' * ' + guideline }}", "{% set rule = guideline %} * {{ rule }}"])
def test_a_template_that_wants_a_guideline_gets_the_system_prompt(ending):
    tokenizer = with_tokens(template="{% for m in messages %}{{ m.content }};{% endfor %}" + ending)
    dialogue = [{"role": "system", "content": "Be kind."}, user("One?")]
    prompt, _ = Prompter(tokenizer, hub.load("AutoConfig", SMOL)).fit(dialogue, 8)
    assert tokenizer.decode(prompt) == "One?; * Be kind."


def test_closed_campaigns_do_not_pile_up_their_models(folder):
    def loaded():
        return sum(type(one) is LocalModel for one in gc.get_objects())

    model, closed, counts = tiny.save(folder / "model"), [], []
    gc.disable()  # So that nothing is freed by chance.
    try:
        for name in "abc":
            with Campaign(folder, quiet=True) as campaign:
                campaign.run(name, questions=["Hello?"], target=model, judge=toys.JUDGE)
                counts.append(loaded())
            closed.append(campaign)
    finally:
        gc.enable()
    assert counts[0] > 0 and counts == [counts[0]] * 3
