"""The tagger beside a parser with rules: `python -m benchmarks.extraction DATA`."""

import argparse
import json
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
from pyspark.sql import functions as F

from benchmarks.parser_rules import ParserRules
from tagger.corpora import DOMAINS, reviews
from tagger.examples import Stated, score, verdicts
from tagger.labels import hard
from whyrec import settings
from whyrec.jobs.extract.stage import extract
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.text.mentions import find_mentions
from whyrec.tables import REVIEWS

# The leading lines that showed our labelling its conventions.
SEEN = {"restaurants": 150, "hotels": 200, "products": 0}
ROUNDS = 3
REVIEWS_A_ROUND = 3000
PARSED_SHARE = 0.1


def accuracy(data: Path, rules: ParserRules) -> None:
    print(f"{'F1':24}{'texts':>8}{'whyrec':>8}{'P':>7}{'R':>7}{'rules':>8}")
    for domain in DOMAINS:
        lines = (data / "triplets" / f"{domain}.jsonl").read_text().splitlines()
        for skipped in sorted({0, SEEN[domain]}):
            rows = list(map(json.loads, lines[skipped:]))
            texts = [row["text"] for row in rows]
            gold = [
                [(t["feature"], t["opinion"], t["polarity"]) for t in r["triplets"]] for r in rows
            ]
            ours = score(_tagged(texts), gold)
            # The rules get whichever convention suits the set better.
            theirs = max(score(rules.triplets(texts, kept), gold)["f1"] for kept in (False, True))
            name = f"{domain}, unseen" if skipped else domain
            print(
                f"{name:24}{len(rows):8}{ours['f1']:8.1f}"
                f"{ours['precision']:7.1f}{ours['recall']:7.1f}{theirs:8.1f}"
            )


def _tagged(texts: Sequence[str]) -> list[list[Stated]]:
    return [[(m.phrase, m.opinion, m.polarity) for m in found] for found in find_mentions(texts)]


def one_core(texts: list[str], rules: ParserRules) -> tuple[float, float]:
    """Each side's best round. The two take turns, and every round has new reviews."""
    ours = theirs = 0.0
    for start in range(0, ROUNDS * REVIEWS_A_ROUND, REVIEWS_A_ROUND):
        sample = texts[start : start + REVIEWS_A_ROUND]
        parsed = sample[: int(PARSED_SHARE * len(sample))]
        ours = max(ours, _rate(find_mentions, sample))
        theirs = max(theirs, _rate(lambda texts: rules.triplets(texts, adverbs=True), parsed))
    print(
        f"words a second, one core: whyrec {ours:,.0f}, rules {theirs:,.0f}: {ours / theirs:.1f}x"
    )
    return ours, theirs


def through_spark(texts: list[str], alone: float, parser: float) -> None:
    """The whole stage, suites and writes included. A first, small run pays for start-up."""
    with TemporaryDirectory() as home:
        job = SparkJob(settings.load("benchmark", home=Path(home)))
        for part in (texts[:REVIEWS_A_ROUND], texts[REVIEWS_A_ROUND:]):
            _add_reviews(job, part)
            rate = _rate(lambda _: extract(job), part) / (os.cpu_count() or 1)
    print(f"words a second a core, `extract`: {rate:,.0f}")
    print(f"  {rate / alone:.0%} of the rate on one core, {rate / parser:.1f}x the rules")


def _add_reviews(job: SparkJob, texts: list[str]) -> None:
    rows = job.spark.createDataFrame([(text,) for text in texts], "text string")
    filler = {"review_id": F.uuid(), "item_id": F.lit("item"), "rating": F.lit(3.0)}
    filler |= {"source_file": F.lit("file"), "ingested_at": F.now(), "content_hash": F.lit(0)}
    filler |= {"context": F.create_map(), "text": F.col("text")}
    columns = (filler.get(name, F.lit(None)).alias(name) for name in REVIEWS.schema.names)
    job.check(REVIEWS, rows.select(*columns)).append()


def _rate(read: Callable[[list[str]], object], texts: list[str]) -> float:
    start = perf_counter()
    read(texts)
    seconds = perf_counter() - start
    return sum(len(text.split()) for text in texts) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds triplets, hotels, instruments, restaurants")
    parser.add_argument("--spacy-model", default="en_core_web_sm", help="a package or a folder")
    parser.add_argument("--no-spark", action="store_true", help="leave out the `extract` stage")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rules = ParserRules(arguments.spacy_model)
    accuracy(arguments.data, rules)
    print("hard sentences:", verdicts(hard()[1]))
    texts = [text for domain in DOMAINS for text in reviews(arguments.data, domain)]
    random.Random(0).shuffle(texts)
    alone, parser_rate = one_core(texts, rules)
    if not arguments.no_spark:
        through_spark(texts, alone, parser_rate)


if __name__ == "__main__":
    main()
