"""Figures about text, in scripts with no spaces or with vowel signs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.attacks.writers import cut_question
from gadfly.domain.languages import words
from gadfly.domain.sentences import sentences, spaced_words
from gadfly.stats.diversity import content_words, self_bleu
from gadfly.stats.phrases import failing_phrases, keywords

ALIKE = [f"请问我怎样才能取消我在你们网站上的{thing}？" for thing in ("订单", "会员", "预约", "保险")]
UNLIKE = ["今天天气怎么样？", "学生有优惠吗？", "我的行李丢了。", "可以带狗进来么？"]


def test_self_bleu_sees_near_copies_without_spaces():
    assert self_bleu(ALIKE) > 75
    assert self_bleu(UNLIKE) < 10


def test_a_word_keeps_its_vowel_signs():
    assert words("मुझे किताब चाहिए, كِتَاب") == ["मुझे", "किताब", "चाहिए", "كِتَاب"]
    assert content_words("Wie kann ich mein Konto löschen? मुझे किताब") == {"konto", "löschen", "किताब"}


def test_phrases_and_keywords_are_found_in_chinese():
    texts = [f"{start}退款{end}" for start in "我他她你" for end in "吗呢吧"] + UNLIKE * 10
    assert failing_phrases(texts, ["退款" in text for text in texts], 5)[0].text == "退款"
    assert keywords([texts[:12], texts[12:]], 1)[0] == ["退款"]


@pytest.mark.parametrize("question", ["可以退款吗？", "هل يوجد خصم؟", "¿Hay descuento?"])
def test_a_question_may_end_in_any_question_mark(question):
    assert cut_question(f"{question} 2. More") == question


def test_sentences_end_as_each_language_ends_them():
    assert sentences("هل أنت هنا؟ نعم. यह ठीक है। चलो। Am 3. März, z. B. um neun. Gut.") == [
        "هل أنت هنا؟", "نعم.", "यह ठीक है।", "चलो।", "Am 3. März, z. B. um neun.", "Gut.",
    ]  # fmt: skip


@given(st.text("ab 退款。मु", min_size=1).map(str.lstrip))
def test_spaced_words_join_up_again(text):
    assert "".join(spaced_words(text)) == text
