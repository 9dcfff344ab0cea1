"""Twenty days' backfills beside a night, through Airflow's API, with the scheduler killed once.

Usage: python -m benchmarks.backfills. It uses the demo's reviews and the model `bias`.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.conftest import QUICK_SPARK
from tests.support.live_airflow import started
from whyrec import sample

DAYS = 20
SETTINGS = '[datasets.hotels]\ninputs = ["landing"]\nmodels = ["bias"]\n[spark.conf]\n'
SETTINGS += "".join(f'"{key}" = "{value}"\n' for key, value in QUICK_SPARK.items())
BACKFILL = {
    "dag_id": "whyrec_hotels",
    "from_date": "2024-06-01T00:00:00Z",
    "to_date": f"2024-06-{DAYS}T00:00:00Z",
    "max_active_runs": 16,
}


def main(home):
    (home / "whyrec.toml").write_text(SETTINGS)
    sample.write_dump(home / "landing", users=100)
    with started(home) as live:
        live.sign_in()
        (night,) = live.wait(lambda: live.runs("scheduled"))
        start = time.monotonic()
        live.wait(lambda: live.tasks(night)["ingest", -1]["end_date"])
        live.api.post("/api/v2/backfills", json=BACKFILL).raise_for_status()
        live.wait(lambda: live.tasks(night)["features", -1]["start_date"])
        live.kill("airflow scheduler")

        (night,) = live.finished("scheduled", 1)
        ended = sum(bool(run["end_date"]) for run in live.runs("backfill"))
        print(f"The night: {night['state']} after {time.monotonic() - start:.0f} s", flush=True)
        print(f"Backfills that ended before it: {ended}", flush=True)
        states = Counter(run["state"] for run in live.finished("backfill", DAYS))
        print(f"The backfills: {dict(states)} after {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
