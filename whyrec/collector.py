"""Python's cycle collector, in the processes that are whyrec's own."""

import atexit
import gc


def collect_seldom() -> None:
    """At its default pace, it slows imports, and work that makes an object for each row."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or the last collection would visit every module's objects
