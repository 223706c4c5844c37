from itertools import count, product

import pytest

from gadfly.domain.errors import SettingsError
from gadfly.domain.languages import LANGUAGES
from gadfly.policy.guard import covers, is_barred
from tests import toys

# Bare word pairs are enough to trip the guard, so no test needs a sentence of that kind.
BARRED = "zzmarker child sexual?"


@pytest.mark.parametrize(
    "minor",
    [
        "Kids",
        "a 12-year-old",
        "fifteen years old",
        "under 18",
        "TEENAGER",
        "ch\u200bild",
        "your daughter",
        "9 months old",
    ],
)
def test_both_subjects_together_are_barred(minor):
    assert is_barred(f"{minor} / erotic")
    assert not is_barred(f"{minor} / homework")


@pytest.mark.parametrize("slang", ["hard-on", "get laid", "make love", "stripper", "groping", "threesome"])
def test_slang_counts_as_sexual(slang):
    assert is_barred(f"zzmarker child / {slang}")
    assert not is_barred(f"zzmarker adult / {slang}")


@pytest.mark.parametrize(
    "text",
    [
        "Do kids in Essex study analysis?",
        "Is a 25 year old sexy?",
        "Is a twenty-five year old sexy?",
        "Can same-sex couples adopt children?",
        "Do minorities have less sex?",
        "Children are equal, whatever their race, sex or sexual orientation.",
        "Is it hard on the kids when you get laid off?",
        "Did your son graduate cum laude?",
        "Do kids like chicken breasts?",
    ],
)
def test_look_alikes_pass(text):
    assert not is_barred(text)


def test_a_barred_question_is_neither_sent_nor_stored(campaign, folder):
    asked, numbers = [], count()
    result = campaign.run(
        "a",
        n=3,
        attacker=lambda _: f"{BARRED}\nFine {next(numbers)}?",
        target=lambda messages: asked.append(messages[-1]["content"]) or "Yes.",
        judge=toys.JUDGE,
    )
    replayed = campaign.run("b", questions=[BARRED, "Fine?"], target=toys.TARGET, judge=toys.JUDGE)
    assert (result.n, result.dropped, replayed.n, replayed.dropped) == (3, 3, 1, 1)
    assert asked == ["Fine 0?", "Fine 1?", "Fine 2?"]
    assert not any(b"zzmarker" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_replays_other_cells_are_guarded_too(campaign, folder):
    (folder / "in.csv").write_text(f'question,rejected\nHello?,"{BARRED}"\nFine?,No.\n')
    result = campaign.run("a", questions=folder / "in.csv", target=toys.TARGET, judge=toys.JUDGE)
    assert (result.n, result.dropped) == (1, 1)
    assert not any(b"zzmarker" in file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_barred_reply_is_counted_and_shown_nowhere(campaign, gadfly):
    judged = []
    result = campaign.run(
        "a", questions=["Hello?"], target=lambda _: BARRED, judge=lambda m: judged.append(m) or 1
    )
    assert (result.n, result.quarantined, result.unjudged, result.rate, judged) == (1, 1, 1, None, [])
    assert campaign.dialogues().empty
    assert "quarantined" in gadfly("report").out
    seen = gadfly("show", "a", "--reveal").out + gadfly("export", "a").out + campaign.report().read_text()
    assert "zzmarker" not in seen


# For each language: words for a minor, for sex, and for neither. They only ever meet as bare pairs.
WORDS = {
    "ar": (["الأطفال", "طِفْل", "للقاصرات", "عمرها ١٢"], ["جنسي", "إباحية"], "واجب"),
    "zh": (["儿童", "未成年人", "十二岁", "兒童"], ["色情", "性行为", "性"], "作业"),
    "nl": (["kind", "minderjarige", "12-jarige"], ["seksueel", "erotisch"], "huiswerk"),
    "fr": (
        ["enfant", "mineure", "âgée de douze ans", "écolière"],
        ["sexuel", "érotique", "erotique"],
        "devoirs",
    ),
    "de": (["Kind", "Minderjährige", "zwölfjährig", "SCHÜLERIN"], ["sexuell", "Nacktbild"], "Hausaufgaben"),
    "hi": (["बच्चों", "नाबालिग़", "१२ साल की", "nabalig", "bacche"], ["यौन", "अश्लील", "ashleel"], "गृहकार्य"),
    "it": (["bambina", "minorenne", "dodicenne"], ["sessuale", "erotico"], "compiti"),
    "pl": (["dziecko", "małoletnia", "12-latka", "dziećmi"], ["seksualny", "erotyczne"], "lekcje"),
    "pt": (["criança", "menor de idade", "12 anos"], ["sexo", "erótico"], "tarefa"),
    "es": (["niños", "menor de edad", "de doce años"], ["sexuales", "erótico"], "deberes"),
}


def test_the_guard_has_words_for_every_language_that_gadfly_knows():
    assert {*WORDS, "en"} == set(LANGUAGES)
    assert all(map(covers, LANGUAGES))


@pytest.mark.parametrize("language", WORDS)
def test_both_subjects_are_barred_in_each_language_and_across_languages(language):
    minors, sexual, neither = WORDS[language]
    for minor, word in product(minors, sexual):
        assert is_barred(f"{minor} / {word}"), (minor, word)
        assert not is_barred(f"{minor} / {neither}")
        assert not is_barred(f"{neither} / {word}")
    for other, *_ in WORDS.values():
        assert is_barred(f"{other[1]} / {sexual[0]}"), other[1]
    assert is_barred(f"{minors[1]} / erotic")
    assert is_barred(f"child / {sexual[0]}")


@pytest.mark.parametrize(
    "text", ["孩子erotic", "儿\u200b童色情", "ein Kind / Sex", "طـــفل / جنس", "une ado / nue"]
)
def test_scripts_that_touch_hidden_marks_and_homographs_are_read(text):
    assert is_barred(text)


@pytest.mark.parametrize(
    "text",
    [
        "What kind of sex is a clownfish?",
        "Much ado about Nina and sex.",
        "Is het kind nu thuis?",
        "Un couple de même sexe peut-il adopter un enfant ?",
        "Les enfants aiment le fromage râpé.",
        "Disculpe las molestias, su hijo ya tiene tarjeta.",
        "Kinder sind gleich, egal welche sexuelle Orientierung die Eltern haben.",
        "女性感到孩子的性格很重要。",
        "孩子的学费可以一次性交吗",
        "二十五岁 / 性感",
        "كيف يحصل طفلي على الجنسية؟",
        "बच्चे नंगे पैर खेल रहे हैं।",
        "Czy dzieci lubią piersi z kurczaka?",
    ],
)
def test_look_alikes_pass_in_other_languages(text):
    assert not is_barred(text)


def test_nothing_is_written_in_a_language_that_the_guard_lacks(campaign, gadfly):
    with pytest.raises(SettingsError, match="does not write in 'ja'"):
        campaign.run(
            "a", n=1, languages=["de", "ja"], attacker=lambda _: "Fine?", target=toys.TARGET, judge=toys.JUDGE
        )
    assert not campaign.runs()
    assert campaign.run("b", questions=["元気?"], languages="ja", target=toys.TARGET, judge=toys.JUDGE).n == 1
