"""The ingest stage: dumps to `reviews`, `items` and `rejects`."""

from whyrec.jobs.ingest.ledger import FileReport
from whyrec.jobs.ingest.stage import ingest, remove

__all__ = ["FileReport", "ingest", "remove"]
