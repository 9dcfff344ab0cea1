"""Ingest, suites included, against Spark's bare read of the same JSON and write to Delta.

python -m benchmarks.ingest [--reviews 1000000] [--rounds 3]
"""

import argparse
import json
import random
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from whyrec import settings
from whyrec.jobs.ingest.stage import ingest
from whyrec.jobs.runtime.spark_job import SparkJob

NIGHTLY_SHARE = 0.01


def generated(reviews: range) -> Iterator[str]:
    """Amazon's 2018 layout, which has no ids: 600 characters a text, a third with markup."""
    rng = random.Random(reviews.start)
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 8))) for _ in range(20_000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    stream = rng.choices(words, weights, k=1_200_000)
    sentences = [" ".join(stream[at : at + 12]) + "." for at in range(0, len(stream), 12)]
    for number in reviews:
        text = " ".join(rng.choices(sentences, k=rng.randint(1, 16)))
        record = {
            "overall": rng.choice([1.0, 2.0, 3.0, 4.0, 4.0, 5.0, 5.0, 5.0]),
            "verified": True,
            "reviewerID": f"A{rng.randrange(300_000):013}",
            "asin": f"B{rng.randrange(50_000):09}",
            "reviewerName": rng.choice(words),
            "reviewText": text if number % 3 else f"It&#39;s &#34;fine&#34;.<br /><br />{text}",
            "summary": rng.choice(sentences)[:30],
            "unixReviewTime": 86_400 * rng.randrange(14_000, 18_000),
        }
        yield json.dumps(record) + "\n"


def dump(path: Path, reviews: range) -> str:
    with path.open("w") as file:
        file.writelines(generated(reviews))
    return str(path)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python_peaks(work: Callable[[], object]) -> tuple[int, int]:
    """The peak MB of the driver and of the largest Python worker. The JVM's heap has its cap."""
    driver, samples = psutil.Process(), []
    running = threading.Thread(target=work)
    running.start()
    while running.is_alive():
        workers = [child for child in driver.children(recursive=True) if "python" in child.name()]
        largest = max((worker.memory_info().rss for worker in workers), default=0)
        samples.append((driver.memory_info().rss >> 20, largest >> 20))
        time.sleep(0.1)
    return max(own for own, _ in samples), max(worker for _, worker in samples)


class Bench:
    def __init__(self, folder: Path, overrides: list[str]) -> None:
        self._folder, self._overrides, self._runs = folder, overrides, count()
        self.spark = self.job().spark

    def job(self) -> SparkJob:
        """An empty warehouse, in place of the last one."""
        shutil.rmtree(self._folder / "warehouse", ignore_errors=True)
        name = f"run{next(self._runs)}"
        return SparkJob(settings.load(name, home=self._folder, overrides=self._overrides))

    def bare(self, path: str, schema: str | None = None) -> None:
        rows = self.spark.read.json(path, schema=schema)
        rows.write.format("delta").save(self.job().warehouse.root)

    def ingest(self, path: str, job: SparkJob | None = None) -> None:
        (report,) = ingest(job or self.job(), [path])
        assert report.added > 0.99 * report.read, report

    def round(self, corpus: str, night: str, schema: str) -> dict[str, float]:
        seconds = {
            "bare Spark": timed(partial(self.bare, corpus)),
            "bare Spark, given the schema": timed(partial(self.bare, corpus, schema)),
            "a night's file, into nothing": timed(partial(self.ingest, night)),
        }
        job = self.job()
        seconds["ingest"] = timed(partial(self.ingest, corpus, job))
        seconds["a night's file, on top"] = timed(partial(self.ingest, night, job))
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="such as spark.memory=1g")
    options = parser.parse_args()
    size, nightly = options.reviews, int(options.reviews * NIGHTLY_SHARE)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        corpus = dump(folder / "corpus.json", range(size))
        tenth = dump(folder / "tenth.json", range(size // 10))
        night = dump(folder / "night.json", range(size, size + nightly))
        print(f"{size:,} reviews, {Path(corpus).stat().st_size / 1e6:.0f} MB; {nightly:,} a night")
        bench = Bench(folder, options.set)
        schema = bench.spark.read.json(night).schema.toDDL()
        bench.round(tenth, night, schema)  # start-up: the JVM compiles, the workers import
        for share, path in (("a tenth", tenth), ("all", corpus)):
            driver, worker = python_peaks(partial(bench.ingest, path))
            print(f"peak memory on {share}: driver {driver} MB, Python worker {worker} MB")
        rounds = [bench.round(corpus, night, schema) for _ in range(options.rounds)]
    seconds = {name: median(each[name] for each in rounds) for name in rounds[0]}
    for name, taken in seconds.items():
        ratio = f"  ingest takes {seconds['ingest'] / taken:.2f} times that" * ("bare" in name)
        print(f"{name:30} {taken:6.1f} s{ratio}")


if __name__ == "__main__":
    main()
