"""The one error that means "the user's input is wrong"."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; commands exit with status 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" for the known name nearest to `word`, or nothing if none is near."""
    known = list(known)
    same_ending = [name for name in known if name.endswith(f".{word}")]
    nearest = same_ending or get_close_matches(word, known, n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""
