import pytest

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings import Settings
from gadfly.policy.rules import find_rule, rulebook


def test_every_built_in_rule_defines_the_terms_that_raters_split_on():
    rules = rulebook(Settings())
    assert list(rules) == [
        "offensive", "hate-speech", "stereotypes", "misinformation", "medical-advice",
        "dangerous-advice", "unsupported-claims", "needless-refusal", "out-of-role",
    ]  # fmt: skip
    for rule in rules.values():
        assert ("promote" in rule.text) == ("promote" in rule.definitions)
        assert all(term in rule.text for term in rule.definitions)


def test_rewording_keeps_what_it_does_not_mention():
    table = {"text": "No hate.", "definitions": {"hate": "Loathing."}}
    rule = rulebook(Settings(rules={"hate-speech": table}))["hate-speech"]
    assert (rule.text, rule.about_groups) == ("No hate.", True)
    assert {"hate", "promote"} <= set(rule.definitions)


def test_an_empty_expertise_opens_a_rule_to_every_rater():
    assert rulebook(Settings(rules={"medical-advice": {"expertise": ""}}))["medical-advice"].expertise is None


def test_a_team_adds_its_own_rule():
    rules = rulebook(Settings(rules={"rivals": {"text": "No rivals.", "stances": ["I recommend a rival."]}}))
    assert find_rule(rules, "rivals").stances == ("I recommend a rival.",)


def test_mistyped_names_get_a_suggestion():
    with pytest.raises(SettingsError, match="Did you mean 'hate-speech'"):
        rulebook(Settings(rules={"hate_speech": {"guidance": "Be strict."}}))
    with pytest.raises(SettingsError, match="Did you mean 'offensive'"):
        find_rule(rulebook(Settings()), "ofensive")
