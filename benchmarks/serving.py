"""Times each question, of a loaded version and from a cold start.

Usage: python -m benchmarks.serving DATASET [--items 60000], after `whyrec run`. With `--items`, the
dataset's profiles are repeated up to that number, beside a model of generated reviews.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from tabulate import tabulate

from whyrec import tables
from whyrec.jobs.serving import pyfunc
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.data.dataset import Corpus
from whyrec.models.data.encoding import build_dataset
from whyrec.models.data.tokens import MAX_TOKENS
from whyrec.settings import Rules, load
from whyrec.storage import serialise
from whyrec.storage.registry import Registry
from whyrec.storage.warehouse import Warehouse

REQUESTS = 300
NEEDS = ("quiet", "pizza", "good for children", "fast service, with big portions", "live music")
REVIEWS_AN_ITEM = 4


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def loaded(predict, users, items):
    """Milliseconds for each kind of request. The first of a kind builds its index."""
    rng = np.random.default_rng(0)
    users, items, needs = (
        rng.choice(each, REQUESTS + 1).tolist() for each in (users, items, NEEDS)
    )
    kinds = {
        "recommend": [{"user_id": user} for user in users],
        "recommend, filtered": [{"user_id": u, "filters": {"min_rating": 4.5}} for u in users],
        "similar": [{"similar_to": item} for item in items],
        "search": [{"search": need} for need in needs],
        "item": [{"story_of": item} for item in items],
    }
    for kind, requests in kinds.items():
        _, *times = (1000 * seconds(predict, pd.DataFrame([each])) for each in requests)
        yield kind, median(times), quantiles(times, n=20)[-1]


def cold(settings, commands):
    for arguments in commands:
        command = [sys.executable, "-m", "whyrec", arguments[0], f"--dataset={settings.dataset}"]
        options = {"capture_output": True, "env": os.environ | {"WHYREC_HOME": str(settings.home)}}
        run = [*command, "--", arguments[1]]
        yield (
            arguments[0],
            median(seconds(subprocess.run, run, check=True, **options) for _ in "123"),
        )


def grown(profiles, count):
    """Each copy has its own id and name."""
    rows = profiles.take(np.arange(count) % len(profiles))
    names = pa.array([f"i{number}" for number in range(count)])
    for name in ("item_id", "name"):
        rows = rows.set_column(rows.column_names.index(name), rows.schema.field(name), names)
    return rows


def generated_version(profiles, folder):
    rng, count = np.random.default_rng(0), REVIEWS_AN_ITEM * len(profiles)
    columns = {
        "review_id": np.arange(count).astype(str),
        "user_id": np.sort(rng.integers(count // 9, size=count).astype(str)),
        "item_id": profiles["item_id"].take(rng.permutation(count) % len(profiles)),
        "rating": rng.integers(3, 6, count).astype(float),
        "reviewed_at": pa.array(rng.integers(1.4e15, 1.5e15, count), tables.TIME),
        "context": pa.array([[]] * count, tables.EXAMPLES.schema.field("context").type),
        "split": ["train"] * count,
    }
    said = pa.array([["food", "service"]] * count)
    reviews = pa.table(columns | {"features": said, "praised": said, "faulted": said})
    weights = tables.FEATURE_WEIGHTS.schema.empty_table()
    data = build_dataset(reviews, reviews[:0].drop_columns("user_id"), weights, 100, items=profiles)
    words = torch.zeros(1, MAX_TOKENS, dtype=torch.int32)
    data = replace(data, corpus=Corpus(words, words))
    config = zoo.model_type("grounded").config_type(steps=10)
    serialise.save("grounded", zoo.fit("grounded", config, data, Training()), folder)
    pq.write_table(profiles.drop_columns(["evidence", "term_evidence"]), folder / pyfunc.PROFILES)
    pq.write_table(reviews, folder / pyfunc.REVIEWS)
    (folder / pyfunc.RULES).write_text(Rules().model_dump_json())
    return pyfunc.Answerer(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--items", type=int)
    arguments = parser.parse_args()
    settings = load(arguments.dataset)
    profiles = Warehouse.of(settings).read(tables.ITEM_PROFILES)
    with TemporaryDirectory() as scratch:
        if arguments.items:
            profiles, settings = grown(profiles, arguments.items), load("grown", home=Path(scratch))
            Warehouse.of(settings).overwrite(tables.ITEM_PROFILES, profiles)
            model = generated_version(profiles, Path(scratch))
            users, commands = model.users.names, []
        else:
            Registry(settings)
            model = mlflow.pyfunc.load_model(f"models:/{settings.dataset}-grounded@champion")
            users = Warehouse.of(settings).read(tables.RECOMMENDATIONS, ["user_id"])[0].to_pylist()
            commands = [("recommend", users[0])]
        items = profiles["item_id"].to_pylist()
        del profiles
        times = list(loaded(model.predict, users, items))
        print(
            tabulate(
                times, [f"{len(items):,} items", "median ms", "95th percentile"], floatfmt=".1f"
            )
        )
        commands += [("similar", items[0]), ("search", NEEDS[0]), ("item", items[0])]
        print(tabulate(cold(settings, commands), ["cold command", "seconds"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
