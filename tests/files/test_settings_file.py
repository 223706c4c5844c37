"""Slips in saving and writing gadfly.toml."""

import pytest

from gadfly import Campaign, SettingsError


@pytest.mark.parametrize("name", ["gpt-4.1", "llama-3.1-8b", "a.b.c"])
def test_a_name_with_a_dot_is_shown_in_quotation_marks(folder, name):
    (folder / "gadfly.toml").write_text(f'[models.{name}]\nmodel = "openai:m"\n')
    with pytest.raises(SettingsError) as error:
        Campaign(folder)
    assert f'[models."{name}"]' in str(error.value)
    (folder / "gadfly.toml").write_text(f'[models."{name}"]\nmodel = "openai:m"\n')
    assert list(Campaign(folder)._workspace.settings.models) == [name]


@pytest.mark.parametrize("name", ["gadfly.toml.txt", "gadfly.toml.toml", "Gadfly.TOML.txt", "gadfly.yaml"])
def test_settings_under_a_near_name_are_not_ignored(folder, name):
    (folder / name).touch()
    with pytest.raises(SettingsError, match=f"{name}.*Rename"):
        Campaign(folder)
    (folder / "gadfly.toml").touch()
    assert Campaign(folder).runs() == []
