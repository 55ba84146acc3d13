"""The one error that means "the user's input is wrong"."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; commands exit with status 2."""


@contextmanager
def about(source: object) -> Iterator[None]:
    """Put a file's name before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean 'x'?" for the known name nearest to `word`, or nothing if none is near."""
    known = list(known)
    same_ending = [name for name in known if name.endswith(f".{word}")]
    nearest = same_ending or get_close_matches(word, known, n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""
