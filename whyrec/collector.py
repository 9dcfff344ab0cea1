"""Python's cycle collector, in the processes that are whyrec's own."""

import atexit
import gc


def collect_seldom() -> None:
    """At its default pace, it takes a fifth of the time of imports and of work on many rows."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or the last collection would visit every module's objects
