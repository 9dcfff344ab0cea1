"""Times each command, in a process of its own, on corpora of growing size.

Usage: python -m benchmarks.scale DATA [--reviews 45000 450000 1700000]
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import psutil
from tabulate import tabulate

from benchmarks import corpus

STAGES = ("extract", "features", "train", "promote", "score")
STEPS = {"caesar": 1400, "caml": 300}
NIGHT, NIGHT_UPON = 4500, 450_000


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the resident memory of the process, the JVM and the workers together."""


def measured(*arguments: object, python: str = sys.executable, **options: Any) -> tuple[Cost, str]:
    command, start, peak = [python, "-m", *map(str, arguments)], time.perf_counter(), 0
    with TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output, **options)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                time.sleep(0.25)
        cost = Cost(time.perf_counter() - start, peak / 1e9)
        output.seek(0)
        printed = output.read()
    print(*arguments, cost, printed, sep="\n", file=sys.stderr, flush=True)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return cost, printed


def whyrec(dataset: str, *arguments: object) -> Cost:
    return measured("whyrec", *arguments, "--dataset", dataset)[0]


def grown(home: Path, data: Path, size: int) -> dict[str, Cost]:
    dataset = f"grown-{size}"
    costs = {"ingest": whyrec(dataset, "ingest", corpus.write(home / f"{size}.json", data, size))}
    costs |= {stage: whyrec(dataset, stage) for stage in STAGES}
    seconds, peaks = zip(*costs.values(), strict=True)
    costs["all six"] = Cost(sum(seconds), max(peaks))
    costs["recommend"] = whyrec(dataset, "recommend", f"A{1:013}")
    for model, steps in STEPS.items():
        cost, printed = measured("benchmarks.epoch", dataset, model, steps)
        costs[f"an epoch of {model}"] = cost._replace(seconds=float(printed))
    return costs


def increment(home: Path, data: Path) -> str:
    night = corpus.write(home / "night.json", data, NIGHT, night=1)
    empty, full = (
        whyrec(dataset, "ingest", night).seconds + whyrec(dataset, "extract").seconds
        for dataset in ("empty", f"grown-{NIGHT_UPON}")
    )
    return (
        f"Ingest and extract of {NIGHT:,} reviews: {empty:.1f} s into nothing, "
        f"{full:.1f} s upon {NIGHT_UPON:,}, which is {full / empty:.2f} times as long"
    )


def report(costs: dict[int, dict[str, Cost]]) -> str:
    headers = [f"{size:,}: {unit}" for size in costs for unit in ("s", "GB")]
    stages = next(iter(costs.values()))
    rows = [[stage, *(x for each in costs.values() for x in each[stage])] for stage in stages]
    return tabulate(rows, ["", *headers], floatfmt=".1f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reviews", type=int, nargs="+", default=[45_000, 450_000, 1_700_000])
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the workspace in")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (home := options.keep or Path(scratch)).mkdir(exist_ok=True)
        os.environ["WHYREC_HOME"] = str(home)
        costs = {size: grown(home, options.data, size) for size in options.reviews}
        print(report(costs))
        if NIGHT_UPON in costs:
            print(increment(home, options.data))


if __name__ == "__main__":
    main()
