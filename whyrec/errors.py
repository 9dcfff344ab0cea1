"""The exceptions that users see as a message rather than a stack trace."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

EXIT_CODE = 2
"""Of a command that ends in a WhyrecError. Unlike a crash, it will not pass on a retry."""


class WhyrecError(Exception):
    """A mistake in input, settings or order of commands, with a message that says how to fix it."""


class TemporaryError(Exception):
    """A state that may pass, such as a server that is down. Airflow tries the command again."""


def unknown(kind: str, name: str, known: Iterable[str]) -> WhyrecError:
    """The error for a name that is not among `known`, with the nearest ones that are."""
    names = sorted(known)
    folded = {each.casefold(): each for each in names}
    if nearest := [folded[each] for each in get_close_matches(name.casefold(), folded)]:
        return WhyrecError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(nearest)}?")
    listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
    return WhyrecError(f"Unknown {kind} {name!r}. Known: {listed or 'none'}.")


def spelling(kind: str, name: str, known: Collection[str]) -> str:
    """The one of `known` that `name` means, whatever its case."""
    if name in known:
        return name
    if alike := [each for each in known if each.casefold() == name.strip().casefold()]:
        return alike[0]
    raise unknown(kind, name, known)
