"""Times `whyrec run` beside another checkout's: a first run, and then a night of 1% new reviews.

Usage: python -m benchmarks.beside DATA CHECKOUT [--java JAVA_HOME] [--corpora restaurants 1700000]

A real corpus keeps its latest hundredth for the night. A number is the size of a grown one.
"""

import argparse
import gzip
import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from benchmarks import corpus
from benchmarks.scale import Cost, measured

CORPORA = ("instruments", "restaurants", "restaurants-all", "1700000")
RUNS = ("first", "night")


def write_dumps(folder: Path, data: Path, name: str) -> None:
    """Into a subfolder for each of RUNS."""
    first, night = (folder / run for run in RUNS)
    night.mkdir()
    if name.isdigit():
        first.mkdir()
        corpus.write(first / "reviews.json", data, int(name))
        corpus.write(night / "reviews.json", data, int(name) // 100, night=1)
        return
    shutil.copytree(data / name, first, copy_function=shutil.copyfile)
    (reviews,) = first.glob("*review*.json.gz")
    lines = sorted(gzip.decompress(reviews.read_bytes()).splitlines(keepends=True), key=_written)
    cut = len(lines) - len(lines) // 100
    reviews.write_bytes(gzip.compress(b"".join(lines[:cut]), 1))
    (night / reviews.name).write_bytes(gzip.compress(b"".join(lines[cut:]), 1))


def _written(line: bytes) -> str | int:
    review = json.loads(line)
    return review.get("date") or review["unixReviewTime"]


def costs(dumps: Path, python: str, environment: dict[str, str]) -> list[Cost]:
    with TemporaryDirectory() as home:
        options = {"python": python, "cwd": home}
        options["env"] = os.environ | environment | {"WHYREC_HOME": home}
        return [measured("whyrec", "run", "--dataset=timed", dumps / r, **options)[0] for r in RUNS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkout", type=Path, help="in which `make install` has run")
    parser.add_argument("--java", help="the JAVA_HOME that it needs")
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    options = parser.parse_args()
    other = str(options.checkout.resolve() / ".venv/bin/python")
    rows = []
    for name in options.corpora:
        with TemporaryDirectory() as dumps:
            write_dumps(Path(dumps), options.data, name)
            ours = costs(Path(dumps), sys.executable, {})
            theirs = costs(Path(dumps), other, {"JAVA_HOME": options.java} if options.java else {})
        for run, our, their in zip(RUNS, ours, theirs, strict=True):
            rows.append([name, run, *our, *their, their.seconds / our.seconds])
    headers = ["", "", "s", "GB", "theirs: s", "GB", "times as fast"]
    print(tabulate(rows, headers, floatfmt=("", "", ".0f", ".1f", ".0f", ".1f", ".2f")))


if __name__ == "__main__":
    main()
