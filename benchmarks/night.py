"""Times a first night through `whyrec airflow`, task by task.

Usage: python -m benchmarks.night DATA [--reviews 45000 450000]
"""

import argparse
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from benchmarks import corpus
from tests.support.live_airflow import started

RUNS = "/api/v2/dags/whyrec_grown/dagRuns"


def night(data: Path, size: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        corpus.write((home := Path(scratch)) / "dump.json", data, size)
        (home / "whyrec.toml").write_text('[datasets.grown]\ninputs = ["dump.json"]')
        with started(home) as live:
            live.sign_in()
            [run] = live.finished("scheduled", 1, RUNS)
            tasks = sorted(live.tasks(run).values(), key=lambda task: task["start_date"])
    assert run["state"] == "success", tasks
    start, end = (datetime.fromisoformat(run[f"{edge}_date"]) for edge in ("start", "end"))
    seconds = {task["task_id"]: task["duration"] for task in tasks}
    return seconds | {"the whole run": (end - start).total_seconds()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reviews", type=int, nargs="+", default=[45_000, 450_000])
    options = parser.parse_args()
    nights = {f"{size:,}: s": night(options.data, size) for size in options.reviews}
    tasks = next(iter(nights.values()))
    rows = [[task, *(each[task] for each in nights.values())] for task in tasks]
    print(tabulate(rows, ["", *nights], floatfmt=".1f"))


if __name__ == "__main__":
    main()
