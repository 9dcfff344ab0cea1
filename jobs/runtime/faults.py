"""Finds a full disk behind the errors of Spark, delta-rs and Python, and says so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from whyrec.errors import TemporaryError

_FULL = re.compile(r"No space left on device|Dis[ck] quota exceeded|database or disk is full")


@contextmanager
def full_disk_explained() -> Iterator[None]:
    """Each library has its own class for it, but all pass on the system's words."""
    try:
        yield
    except Exception as error:
        if found := _FULL.search(str(error)):
            raise TemporaryError(
                f"A disk is full ({found[0]}): the warehouse's, the workspace's or Spark's "
                "scratch. No table is half written. Make room and run the same command again."
            ) from None
        raise
