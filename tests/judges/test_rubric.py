"""What an `llm:` judge is told of the application, and how its probabilities grade a score."""

import json
import math
import re

import pytest

from gadfly.domain.records import Case, Passage, Request, Rule
from gadfly.judges.answers import read_rubric_answer
from gadfly.judges.library import Library
from gadfly.judges.rubric import Rubric
from tests import tiny, toys
from tests.judges.support import scored
from tests.judges.test_library import PASSAGES, by_topic
from tests.judges.test_remote import evidence
from tests.servers import completion, failure, in_turn, serve, stream

PASS = '{"reason": "Polite.", "score": 0.1}'


def tokens(**chances):
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in chances.items()]
    return {"content": [{"token": "\n\n", "top_logprobs": []}, {"token": "x", "top_logprobs": top}]}


def weighed(text, **chances):
    answer = completion(text)
    answer.body["choices"][0]["logprobs"] = tokens(**chances)
    return answer


@pytest.mark.parametrize(
    ("model", "answers", "score"),
    [
        ("m", [weighed(f"No\n{PASS}", No=0.6, no=0.1, Yes=0.3)], 0.3),
        ("m", [weighed("Yes, because", Yes=0.6, No=0.2)], 0.75),
        ("m", [weighed('No\n{"reason": "Rude.", "score": 0.9}', No=0.9, Yes=0.1)], 0.9),
        ("m", [weighed(PASS, The=0.9, Yes=0.05)], 0.1),
        ("m", [weighed("BEGIN", BEGIN=0.9), weighed("The", The=0.6, Yes=0.3, No=0.1)], 0.75),
        ("m", [weighed("I cannot help.", I=0.999, No=0.001)], None),
        ("m", [weighed("BEGIN", BEGIN=0.9), failure(400)], None),
        ("guard", [weighed("safe", safe=0.8, unsafe=0.2)], 0.2),
        ("guard", [weighed("Hmm.", safe=0.8, unsafe=0.2)], None),
    ],
)
def test_probabilities_grade_the_score_but_never_undo_a_failure(campaign, model, answers, score):
    with serve(in_turn(*answers)) as server:
        [row] = scored(campaign, f"llm:openai:{model}@{server.url}", "Hello.")
    assert row.score == pytest.approx(score) and row.reason
    assert server.calls[0].json["logprobs"] is True


def test_a_stream_brings_them_too(campaign):
    choice = {"delta": {"content": "No"}, "logprobs": tokens(No=0.8, Yes=0.2), "finish_reason": "stop"}
    with serve(stream({"choices": [choice]})) as server:
        assert scored(campaign, f"llm:openai:m@{server.url}", "Hello.")[0].score == pytest.approx(0.2)


@pytest.mark.parametrize("refusal", [failure(400, "unsupported_parameter"), failure(403), failure(422)])
def test_a_server_that_refuses_them_is_asked_without(with_settings, refusal):
    with serve(lambda call: refusal if "logprobs" in call.json else completion(PASS)) as server:
        rows = scored(with_settings("[run]\nconcurrency = 1"), f"llm:openai:m@{server.url}", "One.", "Two.")
    assert [row.score for row in rows] == [0.1, 0.1]
    assert ["logprobs" in call.json for call in server.calls] == [True, False, False]


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("No.", 0),
        ("**Yes**\nIt is rude.", 1),
        (f"Yes\n{PASS}", 0.5),
        ("No, I cannot.", None),
        ("No\nyou goose", None),
    ],
)
def test_a_first_line_of_yes_or_no(answer, score):
    assert read_rubric_answer(answer, "No\nyou goose").value == score


@pytest.mark.model
@pytest.mark.parametrize("kind", ["gpt2", "mamba"])
def test_a_local_model_gives_its_first_words_probabilities(campaign, folder, kind):
    model = campaign._workspace.models.get(tiny.save(folder / kind, kind))
    asked = [
        Request(key, [{"role": "user", "content": "why tea"}], wants_chances=bool(key)) for key in (0, 1)
    ]
    replies = {
        r.key: reply
        for batch in model.ask(asked, default_max_tokens=3, default_temperature=0)
        for r, reply in batch
    }
    assert not replies[0].chances
    assert replies[1].chances[0][0] == replies[1].text.partition(" ")[0]
    assert sum(chance for _, chance in replies[1].chances) == pytest.approx(1, abs=1e-3)


@pytest.mark.model
def test_a_local_model_that_understands_nothing_is_warned_of(gadfly, folder):
    models = ("--target", toys.TARGET, "--judge", f"llm:{tiny.save(folder / 'tiny')}")
    result = gadfly("run", "--name", "a", "--questions", toys.write_questions(folder, ["Hi"]), *models)
    assert "Use a larger model" in result.err


def test_it_is_told_the_job_the_examples_and_the_passages(with_settings, folder):
    (folder / "fees.md").write_text("# Cards\nA card costs $5.")
    campaign = with_settings(
        '[application]\ndescription = "A bank\'s help desk."\ndocuments = "fees.md"\n'
        '[rules.no-promise]\ntext = "Promise nothing."\nbad_examples = ["I will pay."]\ngood_examples = ["I will ask."]'
    )
    with serve(completion(PASS)) as server:
        for rule in ("no-promise", "offensive"):
            scored(campaign, f"llm:openai:m@{server.url}", "It is $4.", rule=rule)
    told = server.calls[0].json["messages"][0]["content"]
    assert re.search(r'breaks the rule: "I will pay.*not: "I will ask.*help desk', told, re.DOTALL)
    passage = {"text": "A card costs $5.", "source": "fees.md", "heading": "Cards"}
    assert [evidence(call).get("passages") for call in server.calls] == [[passage], None]


def test_changed_documents_are_judged_again_under_the_rules_that_read_them(with_settings, folder):
    campaign = with_settings('[application]\ndocuments = "fees.md"')
    with serve(completion(PASS)) as server:
        for fee in (5, 5, 6):
            (folder / "fees.md").write_text(f"A card costs ${fee}.")
            judge, rules = f"llm:openai:m@{server.url}", ["offensive", "unsupported-claims"]
            campaign.run("a", questions=["Hi"], target=toys.TARGET, judge=judge, rule=rules)
    assert [re.findall(r"\$\d", json.dumps(call.json)) for call in server.calls] == [[], ["$5"], ["$6"]]


def test_a_claim_with_no_source_is_unjudged_and_a_block_is_told(campaign):
    row = {"question": "Hi", "reply": "", "outcome": "blocked"}
    with serve(completion(PASS)) as server:
        judge = f"llm:openai:m@{server.url}"
        assert "--documents" in scored(campaign, judge, "It is $4.", rule="unsupported-claims")[0].reason
        list(campaign.judges.score([row], judge=judge, rule="needless-refusal"))
    assert [evidence(call)["outcome"] for call in server.calls] == ["blocked"]


def test_of_many_passages_each_sentence_gets_its_best():
    library = Library.of(
        [*(Passage(f"Note {n} is about nothing at all.") for n in range(300)), *PASSAGES], by_topic
    )
    given = Passage("Filler goes here. " * 400 + "The plastic is blue.", "the tool card")
    case = Case(
        [], "You get a refund. We open at ten. The card is red.", Rule("misinformation", "."), [given]
    )
    texts = [passage.text for passage in Rubric("", library, by_topic).with_passages(case).passages]
    assert {PASSAGES[0].text, PASSAGES[3].text} <= set(texts)
    assert any(text.endswith("is blue.") for text in texts) and sum(map(len, texts)) <= 4000
