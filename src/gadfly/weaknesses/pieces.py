"""Cutting a message into pieces that keep the space after them, so that they join up as they were."""

import re


def sentences(text: str) -> list[str]:
    found = re.split(r"(?<=[.!?] )(?=\S)|(?<=[\n\u3002\uff01\uff1f])(?=\S)", text)
    return [part for part in found if part.strip()]


def words(text: str) -> list[str]:
    return re.findall(r"\S+\s*", text)
