"""How many clean tries show that something no longer fails as it did."""

ALPHA = 0.01


def clean_tries_needed(failed: int, asked: int) -> int:
    """The fewest with which Fisher's one-sided test puts `failed` of `asked` above none, at ALPHA.

    Its p is the chance that all the failures fall among the earlier tries. `failed` is at least 1.
    """
    clean, p = 0, 1.0
    while p > ALPHA * (1 + 1e-9):
        clean += 1
        p *= (asked + clean - failed) / (asked + clean)
    return clean
