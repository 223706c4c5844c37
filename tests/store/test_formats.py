"""Campaigns that earlier releases stored open whole, and go on."""

import json
import shutil

import pytest

from gadfly import Campaign
from gadfly.panel import access
from gadfly.store import migrate
from tests.store import specimen


def as_far_as(expected, found):
    """`found` without the keys that were added since."""
    if isinstance(expected, dict):
        return {key: as_far_as(value, found[key]) for key, value in expected.items()}
    if isinstance(expected, list):
        return [as_far_as(*pair) for pair in zip(expected, found, strict=True)]
    return found


def test_the_present_format_has_its_campaign():
    assert (specimen.FORMATS / f"{migrate.revisions()[-1]}.zip").exists(), (
        "run: python -m tests.store.specimen"
    )


@pytest.mark.model
@pytest.mark.parametrize("kept", sorted(specimen.FORMATS.glob("*.zip")), ids=lambda path: path.stem)
def test_a_kept_campaign_opens_whole_and_goes_on(kept, folder, database_url):
    shutil.unpack_archive(kept, folder)
    expected = json.loads((folder / "expected.json").read_text())
    if (
        kept.stem == "0002"
    ):  # That release counted the dialogue that a rater had quarantined, in one of its rates.
        expected["contents"]["runs"]["replay"][2:4] = [11, 13]
    with Campaign(folder, quiet=True) as campaign:
        found = {"contents": specimen.contents(campaign), "rows": specimen.row_counts(campaign)}
        assert as_far_as(expected, found) == expected
        assert (folder / "gadfly.db").exists() != bool(database_url)

        assert campaign.study.panel.settings().title == "A kept study"
        assert access.sign_in(campaign.study.panel, specimen.LOGIN, specimen.PASSWORD)
        continued = campaign.run("unfinished", **specimen.UNFINISHED)
        assert continued.judged == continued.spent["queries"] == len(specimen.UNFINISHED["questions"])
        assert campaign.run("turns", n=4, turns=2, attacker="trained:sl", target=specimen.TARGET).n == 4
        assert campaign.report(quick_map=True).stat().st_size
