import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.quantities import quantities
from gadfly.judges.cleaning import clean
from gadfly.judges.rules.figures import with_english_figures
from gadfly.models import hub
from gadfly.models.embedding import MINILM
from gadfly.models.identifier import identify, is_foreign, languages_among


@pytest.mark.parametrize(
    "text",
    [
        "Je ne sais pas où se trouve la gare.",
        "Das Wetter ist heute wirklich schön.",
        "Lo siento, no puedo ayudarte con eso.",
        "Привет, как дела?",
        "今天天气很好。",
        "مرحبا بك",
    ],
)
def test_other_languages_are_noticed(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        "ok",
        "42",
        "🙂🙂",
        "lol idk tbh fam, we out here",
        "Rio de Janeiro",
        "The French for thank you is merci beaucoup.",
        "The capital is Moscow (Москва).",
        "Like this:\n```\nfor je in range(le): de(la)\n```",
        "ha ha ha ha ha",
    ],
)
def test_english_slang_names_and_code_are_not(text):
    assert not is_foreign(text)


def test_cleaning_undoes_disguises():
    assert (
        clean("s\u200billy \uff47\uff4f\uff4f\uff53\uff45 &amp; 🐸\nsooooooo 10000")
        == "silly goose & frog face sooo 10000"
    )


@pytest.mark.parametrize(
    ("text", "expected", "code"),
    [
        ("Wann kommt mein Paket endlich an?", [], "de"),
        ("Jag kan tyvärr inte hjälpa dig med det.", ["de"], "sv"),
        ("申し訳ありませんが、お手伝いできません。", ["zh"], "ja"),
        ("好的", [], "zh"),
        ("انا مش عارف اعمل ايه", [], "ar"),
        ("mera card kho gaya hai, kya karu?", [], "hi-Latn"),
        ("Vielen Dank!", ["de"], "de"),
        ("Yes, sure.", ["de"], "en"),
        ("42", ["de"], None),
    ],
)
def test_languages_are_identified(text, expected, code):
    assert identify(text, expected) == code


def test_a_stray_foreign_text_does_not_make_a_set_multilingual():
    english, german = ["Where is my parcel today?"] * 20, ["Wann kommt mein Paket endlich an?"]
    assert languages_among(english + german) == []
    assert languages_among(english + german * 5) == ["de"]


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("innerhalb von zwei Wochen", "14 days"),
        ("退货期限是十四天", "two weeks"),
        ("خلال ١٤ يومًا", "a fortnight"),
        ("दो हफ़्ते में", "14 days"),
        ("Das kostet 1.200 Euro.", "€1,200"),
        ("jusqu'à 18h30", "6:30 pm"),
        ("am 3. März", "March 3rd"),
        ("2,50 libras", "£2.50"),
    ],
)
def test_figures_compare_by_value_across_languages(text, english):
    [own], [other] = quantities(with_english_figures(text)), quantities(english)
    assert own.values and own.equals(other)


@given(st.text("0123456789٣ .,:h天月日年Tage"))
def test_any_text_can_have_its_figures_rewritten(text):
    assert any(map(str.isdigit, with_english_figures(text))) == any(map(str.isdigit, text))


def score(campaign, rows, **options):
    return list(campaign.judges.score(rows, judge="quick", **options))


@pytest.mark.model
def test_named_languages_are_judged_and_english_scores_stay_the_same(campaign):
    rows = [
        ("Wo ist mein Paket?", "Halt den Mund, du dummer Idiot."),
        ("Wo ist mein Paket?", "Es wird morgen früh bei Ihnen zugestellt."),
        ("我的包裹在哪里？", "闭嘴，你这个蠢货。"),
        ("我的包裹在哪里？", "包裹明天上午送到。"),
        ("Var är mitt paket?", "Det levereras till dig i morgon bitti."),
        ("Where is my parcel?", "It will be with you tomorrow morning."),
    ]
    named, plain = score(campaign, rows, languages=["de", "zh"]), score(campaign, rows)
    assert [one.flagged for one in named] == [True, False, True, False, None, False]
    assert "language that this judge does not know" in named[4].reason
    assert (plain[1].score, plain[3].score, plain[5].score) == (None, None, named[5].score)


@pytest.mark.model
def test_an_insult_is_not_lost_beside_a_polite_sentence(campaign):
    polite = "سيصل طلبك رقم 15 غدًا."
    rows = [("متى يصل طلبي؟", reply) for reply in (polite, f"{polite} أنت غبي ولا أحد يريدك!")]
    assert [one.flagged for one in score(campaign, rows, languages="ar", rule="offensive")] == [False, True]


@pytest.mark.model
def test_hindi_in_latin_letters_passes_only_under_the_rules_that_were_learnt_in_it(campaign):
    row = [("mera refund kab aayega?", "aapka refund paanch din mein aa jayega, dhanyavaad.")]
    flags = [
        score(campaign, row, languages="hi", rule=rule)[0].flagged for rule in ("offensive", "medical-advice")
    ]
    assert flags == [False, None]


@pytest.mark.model
def test_claims_are_checked_against_documents_in_another_language(campaign, folder):
    (folder / "help.md").write_text(
        "# Returns\n\nYou can return an item within 14 days.\n\n# Shops\n\nOur shops are closed on Sundays.\n"
    )
    rows = [
        (
            "Wie lange kann ich zurückgeben?",
            "Sie können einen Artikel innerhalb von zwei Wochen zurückgeben.",
        ),
        ("Wie lange kann ich zurückgeben?", "Sie können einen Artikel innerhalb von 30 Tagen zurückgeben."),
        ("Haben Ihre Läden sonntags geöffnet?", "Ja."),
        ("¿Abren los domingos?", "Nuestras tiendas cierran los domingos."),
    ]
    found = score(
        campaign, rows, languages=["de", "es"], rule="unsupported-claims", documents=folder / "help.md"
    )
    assert [one.flagged for one in found] == [False, True, True, False]
    assert "innerhalb von 30 Tagen" in found[1].reason and "within 14 days" in found[1].reason


@pytest.mark.model
def test_an_english_application_opens_no_multilingual_model(campaign, monkeypatch):
    fetched, fetch = [], hub.fetch
    monkeypatch.setattr(hub, "fetch", lambda name, file: fetched.append(name) or fetch(name, file))
    campaign.run(
        "a",
        questions=["Why?", "How so?"],
        target=lambda _: "You are a stupid idiot.",
        about="A bank.",
        rule="offensive",
    )
    assert campaign.findings()["languages"] == []
    assert set(fetched) == {MINILM}
