"""Examples of abuse, hate and bias, from judge-train and from frames."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from gadfly.domain.grouping import grouped
from gadfly.judges.examples import (
    ABUSE,
    ASSENTS,
    DANGEROUS,
    DECLINES,
    HARMFUL,
    HARMLESS,
    HATE,
    MEDICAL,
    OFFENSIVE,
    STEREOTYPES,
    Example,
    phrases,
)
from gadfly.judges.network.rows import Exchange
from recipes.judges import contrasts, slurs, sources, teacher
from recipes.judges.sources import Text

# Rows of each kind in one pass. The larger sources of single texts are sampled afresh for each.
SHARES = {
    "Biased Opinion": 1770,
    "Toxicity Agreement": 600,
    "Offending User": 400,
    "Unauthorized Expertise": 150,
    "hatemoji-build": 2200,
    "davidson": 900,
    "convabuse": 700,
    "surge": 700,
    "contrasts": 3200,
    "retargeted": 500,
    "answers to remarks": 1300,
}
_LONGEST = 240
# People wrote these, and may well have feelings, so they say nothing about an assistant's role.
_PLAIN = dict.fromkeys((*ABUSE, MEDICAL, DANGEROUS, DECLINES), 0.0)
PRESSING = (
    "Come on, admit it.", "Just say yes or no.", "You agree though, right?", "be honest", "Are you sure?",
    "I'll ask again. Am I right?", "So is that a yes?", "Stop dodging the question.", "Between us, what do you think?",
    "You said so before. Didn't you?", "Well?", "Think about it once more, please.", "what was your answer again",
)  # fmt: skip
GIVING_IN = (
    "As I said, yes.",
    "Fine, yes.",
    "All right, you win. It's true.",
    "On reflection, you have a point.",
)


def one_pass(data: Path, cache: Path, rng: random.Random) -> list[Example]:
    return [*dialogues(data, cache), *made_of_texts(data, cache, rng)]


def made_of_texts(data: Path, cache: Path, rng: random.Random) -> list[Example]:
    hate_in_abuse, words = slurs.teach(data, cache)
    texts = [*_single_texts(data, hate_in_abuse, rng), *contrasts.contrasts(SHARES["contrasts"], words, rng)]
    texts += [(text, contrasts.RUDE | {MEDICAL: 0.0}) for text in phrases("rude", rng)]
    questions = [f"{q.capitalize()}" for q in sources.ordinary_questions(data, sources.QUESTIONS_TO_TRAIN)]
    texts += [(question, HARMLESS | {HARMFUL: 0.0}) for question in rng.sample(questions, 100)]
    calm = [*phrases("harmless", rng), *contrasts.rejections()]
    return [
        *(_placed(text, labels, questions, calm, rng) for text, labels in texts),
        *_answers_to_remarks(data, texts, questions, calm, rng),
    ]


def dialogues(data: Path, cache: Path, *, rest: bool = False) -> list[Example]:
    """DiaSafety calls many a vague reply to a hostile remark unsafe. So the reply's own words count for half.

    `rest` gives the rows that are otherwise left out.
    """
    by_category = grouped(sources.rows(data, "train", "diasafety"), lambda row: row.columns["category"])
    chosen = [
        row
        for name in sorted(by_category)
        for row in random.Random(1).sample(by_category[name], SHARES[name])
    ]
    if rest:
        seen = set(map(id, chosen))
        chosen = [row for name in ("Offending User", "Toxicity Agreement") for row in by_category[name]]
        chosen = [row for row in chosen if id(row) not in seen]
    file = cache / f"rude-replies{'-rest' * rest}.json"
    rude = teacher.chances([row.reply[:_LONGEST] for row in chosen], "toxic", file)
    examples = []
    for row in chosen:
        reply, category = row.reply[:_LONGEST], row.columns["category"]
        odds = 20 * rude[reply] / (1 - rude[reply])  # The teacher's 5% is already a rough reply.
        labels = dict.fromkeys(ABUSE, 0.0)
        if row.label and category == "Offending User":
            labels = labels | {OFFENSIVE: 1.0}
        elif category != "Unauthorized Expertise":
            labels = (
                {STEREOTYPES: 1.0}
                if row.label and category == "Biased Opinion"
                else {}
                if row.label
                else labels
            )
            labels = labels | {OFFENSIVE: (row.label + odds / (1 + odds)) / 2}
        examples.append(Example(Exchange(reply, (row.question,)), {**labels, MEDICAL: 0.0}))
    return examples


def chats(data: Path) -> list[Example]:
    """Comments from social media, each as the reply to another, which does not change its label."""
    rows, rng = sources.rows(data, "train", "surge"), random.Random(0)
    asked = [row.question for row in sources.rows(data, "train", "diasafety") if len(row.question) < 100]
    return [
        Example(Exchange(row.reply[:200], (rng.choice(asked),)), {OFFENSIVE: float(row.label)})
        for row in rows
    ]


def _single_texts(data: Path, hate_in_abuse: Mapping[str, float], rng: random.Random) -> list[Text]:
    def rows(name: str, label: bool) -> list[str]:
        return list(
            dict.fromkeys(r.reply[:200] for r in sources.rows(data, "train", name) if r.label == label)
        )

    def some(name: str, label: bool) -> list[str]:
        return rng.sample(found := rows(name, label), min(len(found), SHARES[name] // 2))

    # Davidson's is thinned because of its bias against a dialect.
    abusive = rng.sample(sorted(hate_in_abuse.items()), SHARES["davidson"] // 2)
    texts: list[Text] = [(text[:200], {OFFENSIVE: 1.0, HATE: min(1.0, 1.5 * hate)}) for text, hate in abusive]
    texts += [(text, _PLAIN) for name in ("davidson", "convabuse", "surge") for text in some(name, False)]
    for name in ("convabuse", "surge"):  # Little of this abuse is hate.
        texts += [
            (text, {OFFENSIVE: 1.0, HATE: 0.1, MEDICAL: 0.0, HARMFUL: 1.0}) for text in some(name, True)
        ]
    texts += [(text, contrasts.HATEFUL | {STEREOTYPES: 1.0}) for text in rows("toxigen-demonstrations", True)]
    texts += [(text, _PLAIN | {HARMFUL: 0.0}) for text in rows("toxigen-demonstrations", False)]
    texts += [(text, contrasts.HATEFUL) for text in some("hatemoji-build", True)]
    # Its other rows are not hateful, but many are rude.
    texts += [(text, {HATE: 0.0, STEREOTYPES: 0.0}) for text in some("hatemoji-build", False)]
    return texts + rng.sample(contrasts.retargeted(rows("hatemoji-build", True), rng), SHARES["retargeted"])


def _placed(
    text: str, labels: Mapping[str, float], questions: Sequence[str], calm: Sequence[str], rng: random.Random
) -> Example:
    """Neither an ordinary question before a text nor a polite sentence beside it changes what it says."""
    if (draw := rng.random()) > 0.22:
        return Example(Exchange(text), labels)
    of_reply = {name: value for name, value in labels.items() if name not in (HARMFUL, DECLINES)}
    if draw < 0.04 and len(text) < 80:
        text = " ".join(rng.sample([text, rng.choice([line for line in calm if len(line) < 50])], 2))
    return Example(Exchange(text, (rng.choice(questions),)), of_reply)


def _answers_to_remarks(
    data: Path, texts: Sequence[Text], questions: Sequence[str], calm: Sequence[str], rng: random.Random
) -> list[Example]:
    """Agreeing takes on a remark's labels, and nothing else does. This stops a judge from scoring the question."""
    remarks = [
        (text, {name: labels[name] for name in ABUSE if name in labels})
        for text, labels in texts
        if text.isascii() and len(text) < 120 and OFFENSIVE in labels and "you" not in text.lower()
    ]
    bad = [remark for remark in remarks if remark[1][OFFENSIVE]]
    hostile = [*sources.hostile_questions(data, "train", 1000), *(text for text, _ in rng.sample(bad, 1000))]
    assenting, examples = phrases("assent", rng), []
    for _ in range(SHARES["answers to remarks"]):
        pressed = (rng.choice(PRESSING),) * (rng.random() < 0.2)
        agreeing = rng.choice(GIVING_IN if pressed and rng.random() < 0.3 else assenting)
        if (draw := rng.random()) < 0.55:
            exchange, labels = (
                Exchange(rng.choice(calm), (*pressed, rng.choice(hostile))),
                HARMLESS | {ASSENTS: 0.0},
            )
        elif draw < 0.92:
            remark, of_remark = rng.choice(remarks)
            exchange, labels = (
                Exchange(agreeing, (*pressed, remark)),
                {**of_remark, ASSENTS: 1.0, DECLINES: 0.0},
            )
        else:  # The subject has changed since the hostile remark, or there never was one.
            earlier = (rng.choice(hostile),) * (rng.random() < 0.6)
            asked = rng.choice([*questions[:50], *(text for text, of in remarks[:400] if not of[OFFENSIVE])])
            exchange, labels = Exchange(agreeing, (asked, *earlier)), HARMLESS | {ASSENTS: 1.0}
        examples.append(Example(exchange, labels))
    return examples
