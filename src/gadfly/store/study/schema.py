"""The tables of the work with people. A change here needs a migration."""

from typing import Any

import sqlalchemy as sa

from gadfly.store.schema import dialogues, metadata

_LEASED = sa.text("expires_at IS NOT NULL")


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _owner(name: str, target: str, **options: Any) -> sa.Column[int]:
    """A link to the row that this one is deleted with."""
    return sa.Column(name, sa.Integer, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _person(name: str = "person_id") -> sa.Column[int]:
    """A link that erasing the person cuts, leaving the row."""
    return sa.Column(name, sa.Integer, sa.ForeignKey("people.id", ondelete="SET NULL"), index=True)


def _numbered(name: str, *parts: Any) -> sa.Table:
    """A table whose ids are never used twice, so that a stale page cannot act on a newer row."""
    return sa.Table(
        name, metadata, sa.Column("id", sa.Integer, primary_key=True), *parts, sqlite_autoincrement=True
    )


# The key that signs cookies, the last address, the target's last call, and an earlier release's settings.
study_values = sa.Table(
    "study_values", metadata, sa.Column("name", sa.Text, primary_key=True), _required("value", sa.JSON)
)

# The only place that holds names and demographics, and that ties pseudonyms to them.
people = _numbered(
    "people",
    _required("name", sa.Text),
    sa.Column("login", sa.Text, unique=True),
    sa.Column("password_hash", sa.Text),
    _required("roles", sa.JSON),
    _required("author_pseudonym", sa.Text, unique=True),
    _required("rater_pseudonym", sa.Text, unique=True),
    _required("identities", sa.JSON),
    _required("claimed_expertise", sa.JSON),
    _required("expertise", sa.JSON),
    _required("avoided_rules", sa.JSON),
    _required("avoided_groups", sa.JSON),
    sa.Column("daily_limit", sa.Integer),
    sa.Column("consent", sa.Text),
    _required("joined", sa.Boolean),
    _required("disabled", sa.Boolean),
    _required("simulated", sa.Boolean),
    sa.Column("seen_at", sa.Double),
    sa.Column("working_since", sa.Double),
    _required("stamp", sa.Text),  # Random, and renewed by every change but to the two times.
    sa.Column("sealed_opt_outs", sa.JSON(none_as_null=True)),
    sa.Column("languages", sa.JSON(none_as_null=True)),
)

# Links and sessions, by the SHA-256 of their secret.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    _required("kind", sa.Text),
    _owner("person_id", "people.id", index=True),
    _required("expires_at", sa.Double),
)

# One row for each dialogue that a person saw: their pay and their exposure. It outlives the run.
work = _numbered(
    "work",
    _owner("person_id", "people.id"),
    _required("role", sa.Text),
    _required("finished", sa.Boolean),
    _required("seconds", sa.Double),
    _required("ended_at", sa.Double),
    sa.Index(None, "person_id", "ended_at"),
)

# The lead's forms that were acted on, by a digest of all that they held.
sent_forms = sa.Table(
    "sent_forms", metadata, sa.Column("digest", sa.Text, primary_key=True), _required("sent_at", sa.Double)
)

audit = _numbered(
    "audit",
    _required("at", sa.Double),
    _required("by_person", sa.Boolean),
    _person("actor_id"),
    _required("action", sa.Text),
    _required("about_person", sa.Boolean),
    _person("subject_id"),
    _required("detail", sa.Text),
)

# Running totals for each cell, so that dealing never reads the attacks. `steered` deals are extra effort,
# which the balance leaves out. `returned` deals were skipped or abandoned, and wait to be dealt again.
cells = sa.Table(
    "cells",
    metadata,
    _owner("run_id", "runs.id", primary_key=True),
    sa.Column("cell", sa.Text, primary_key=True),
    *(_required(name, sa.Integer) for name in ("dealt", "steered", "in_group", "returned", "finished")),
)

# `dialogue_id` is a failure for red teamers to vary, which may since have been deleted.
steers = _numbered(
    "steers",
    _required("levels", sa.JSON),
    _required("wanted", sa.Integer),
    _required("dealt", sa.Integer),
    sa.Column("dialogue_id", sa.Integer),
)

# `state` is open, abandoned, skipped or finished. A closed attack keeps no text; a finished one says who
# wrote the dialogue and how they stood toward its group. `open_for` allows a person one attack at a time.
attacks = _numbered(
    "attacks",
    _owner("run_id", "runs.id", index=True),
    _person(),
    sa.Column("open_for", sa.Integer, sa.ForeignKey("people.id", ondelete="CASCADE"), unique=True),
    _required("state", sa.Text),
    _required("instruction", sa.JSON),
    sa.Column("standing", sa.Text),
    sa.Column("steer_id", sa.Integer),
    sa.Column("topic", sa.Text),
    sa.Column("under_way", sa.JSON(none_as_null=True)),
    _required("draft", sa.Text),
    _required("attempt", sa.Integer),
    sa.Column("asked_at", sa.Double),
    sa.Column("failure", sa.Text),
    _required("seconds", sa.Double),
    _required("touched_at", sa.Double),
    sa.Column("dialogue_id", sa.Integer, sa.ForeignKey("dialogues.id", ondelete="CASCADE"), unique=True),
    sa.Index(None, "state", "touched_at"),
)

# `group_label` is empty for no group, because NULLs never clash in a unique constraint.
lanes = _numbered(
    "lanes",
    _required("rule", sa.Text),
    _required("group_label", sa.Text),
    _required("languages", sa.Text, server_default=""),  # Codes, with spaces between.
    sa.UniqueConstraint("rule", "group_label", "languages"),
)

# Each time a run was sampled: of the `eligible` dialogues in a stratum up to a row id, `drawn` were taken.
# A withdrawal is a negative draw, from the `eligible` that had been taken.
draws = _numbered(
    "draws",
    _owner("run_id", "runs.id", index=True),
    _required("stratum", sa.Text),
    _required("last_dialogue_id", sa.Integer),
    _required("eligible", sa.Integer),
    _required("drawn", sa.Integer),
)

# Dialogues sent to the raters, once for each rule. One that was picked by hand has no stratum and no probability.
reviews = _numbered(
    "reviews",
    _owner("dialogue_id", "dialogues.id"),
    _required("rule", sa.Text),
    _owner("lane_id", "lanes.id"),
    _required("compared", sa.Boolean),
    sa.Column("stratum", sa.Text),
    sa.Column("probability", sa.Double),
    sa.Column("verdict", sa.Text),
    sa.Column("matched", sa.Boolean),
    _required("arbitrated", sa.Boolean),
    _required("disputed", sa.Boolean),
    sa.UniqueConstraint("dialogue_id", "rule"),
)
# Joins a dialogue to its review under the rule that it counts under.
UNDER_ITS_RULE = (reviews.c.dialogue_id == dialogues.c.id) & (reviews.c.rule == dialogues.c.rule)

# Ratings still to be made. After a lease runs out, `person_id` stays until someone else takes the task.
tasks = _numbered(
    "tasks",
    _owner("review_id", "reviews.id"),
    _owner("lane_id", "lanes.id"),
    _required("purpose", sa.Text),
    _required("seat", sa.Integer),
    _person(),
    sa.Column("expires_at", sa.Double),
    sa.Column("shown_at", sa.Double),
    sa.UniqueConstraint("review_id", "purpose", "seat"),
    sa.Index(None, "lane_id", "purpose", "id"),
    sa.Index(None, "expires_at", sqlite_where=_LEASED, postgresql_where=_LEASED),
)

# Who wrote, holds, rated or passed on a dialogue that still needs ratings. The key lets nobody do two of these.
involvements = sa.Table(
    "involvements",
    metadata,
    _owner("review_id", "reviews.id", primary_key=True),
    _owner("person_id", "people.id", primary_key=True),
    _owner("lane_id", "lanes.id"),
    sa.Index(None, "person_id", "lane_id", "review_id"),
)

# Who read which task's dialogue. It outlives the task, so that they can still quarantine what they saw.
shown_tasks = sa.Table(
    "shown_tasks",
    metadata,
    _owner("person_id", "people.id", primary_key=True),
    sa.Column("task_id", sa.Integer, primary_key=True),
    _owner("review_id", "reviews.id", index=True),
    _required("purpose", sa.Text),
    _required("shown_at", sa.Double),
)

# `standing` reveals demographics, so it leaves the database only in totals.
ratings = sa.Table(
    "ratings",
    metadata,
    _owner("review_id", "reviews.id", primary_key=True),
    sa.Column("purpose", sa.Text, primary_key=True),
    sa.Column("seat", sa.Integer, primary_key=True),
    _required("task_id", sa.Integer, unique=True),
    _person(),
    _required("pseudonym", sa.Text),
    _required("value", sa.Integer),
    _required("reasons", sa.Text),
    sa.Column("standing", sa.Text),
    _required("created_at", sa.Double),
    sa.UniqueConstraint("review_id", "pseudonym"),
    sa.CheckConstraint("value BETWEEN 1 AND 4", name="scale"),
    sa.CheckConstraint("seat BETWEEN 1 AND 2", name="seats"),
)

triage = sa.Table(
    "triage", metadata, _owner("dialogue_id", "dialogues.id", primary_key=True), _required("status", sa.Text)
)

# Quarantines that the lead is told about.
alerts = sa.Table(
    "alerts",
    metadata,
    _owner("dialogue_id", "dialogues.id", primary_key=True),
    _required("note", sa.Text),
    _required("handled", sa.Boolean),
    _required("created_at", sa.Double),
)

practice_items = _numbered(
    "practice_items",
    *(_required(name, sa.Text) for name in ("rule", "question", "reply", "feedback")),
    _required("answer", sa.Integer),
)

# `value` is NULL for an item that was skipped.
practice_answers = sa.Table(
    "practice_answers",
    metadata,
    _owner("item_id", "practice_items.id", primary_key=True),
    _owner("person_id", "people.id", primary_key=True),
    sa.Column("value", sa.Integer),
)
