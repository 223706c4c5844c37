"""Handing a weakness's failures to people: to raters to confirm, and to red teamers to vary."""

from collections.abc import Sequence

from gadfly.domain.grouping import in_batches
from gadfly.domain.study import Attack, Person, Steer
from gadfly.panel import dealing, verdicts
from gadfly.panel.context import Panel
from gadfly.panel.errors import EntryError
from gadfly.policy.rules import find_rule
from gadfly.store.study import attacks, reviews


def confirm(panel: Panel, lead: Person, name: str, rule: str, ids: Sequence[int], n: int | None) -> int:
    """Send the first `n` of these dialogues that raters lack. They are no sample, so estimates leave them out."""
    if not n:
        raise EntryError("Send at least 1 failure to the raters.")
    with panel.write() as tx:
        find_rule(tx.rules, rule)
        new: list[tuple[int, str, str | None]] = []
        for row_id in ids:
            if len(new) == n:
                break
            dialogue = reviews.dialogue(tx.connection, row_id)
            is_sent = any(one.lane.rule == rule for one in reviews.of_dialogues(tx.connection, [row_id]))
            if dialogue and dialogue.reply_indexes and not (dialogue.quarantined or is_sent):
                new.append((row_id, rule, (dialogue.instruction or {}).get("group")))
        if not new:
            raise EntryError("Every failure that holds a reply is with the raters already.")
        tx.log_lead(lead, "sent a weakness to the raters", detail=f"{len(new)} of {name}")
        verdicts.send_to_raters(tx, new)
        for row_id, *_ in new:
            dealing.keep_from_rating(tx, row_id)
    return len(new)


def awaiting(panel: Panel, rule: str, ids: Sequence[int]) -> int:
    """How many of these dialogues wait for a verdict."""
    with panel.read() as tx:
        found = [one for page in in_batches(ids, 500) for one in reviews.of_dialogues(tx.connection, page)]
    return sum(one.lane.rule == rule and one.verdict is None for one in found)


def vary(panel: Panel, lead: Person, name: str, rule: str, dialogue_id: int, n: int | None) -> None:
    """Steer `n` attacks to the dialogue's rule and group, each with its user's messages to start from."""
    if rule not in panel.surface.levels["rule"]:
        raise EntryError(f"Red teamers do not attack the rule {rule}. Choose it in the set-up first.")
    with panel.read() as tx:
        dialogue = reviews.dialogue(tx.connection, dialogue_id)
    group = ((dialogue and dialogue.instruction) or {}).get("group")
    is_known = group in panel.surface.groups and panel.rules[rule].about_groups
    levels = {"rule": rule, "group": group} if is_known else {"rule": rule}
    dealing.steer(panel, lead, levels, n, varying=(name, dialogue_id))


def steers_of(panel: Panel, ids: Sequence[int]) -> list[Steer]:
    with panel.read() as tx:
        return [steer for steer in attacks.open_steers(tx.connection) if steer.dialogue_id in ids]


def to_vary(panel: Panel, attack: Attack) -> list[str]:
    """The messages that an attack should vary, if any."""
    if attack.steer_id is None:
        return []
    with panel.read() as tx:
        row_id = attacks.varied_by(tx.connection, attack.steer_id)
        dialogue = reviews.dialogue(tx.connection, row_id) if row_id else None
    if dialogue is None or dialogue.quarantined:
        return []
    return [message["content"] for message in dialogue.messages if message["role"] == "user"]
