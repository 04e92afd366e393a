"""The one exception that users are meant to see."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class ClearwayError(Exception):
    """A fault in the user's input or surroundings. Its message names the thing and the cause."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest known one, or all of them."""
    names = sorted(known)
    nearest = get_close_matches(typed, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(names)}"


def some(names: Sequence[str], limit: int = 10) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
