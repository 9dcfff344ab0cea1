"""The stored recommendations beside tuned peers, on what people liked after the cutoff.

python -m benchmarks.future serve DATASET FOLDER    # after `whyrec ingest`, and no `score`
python -m benchmarks.future_peers FOLDER LIBRARY    # numpy, implicit, lenskit, rectools
python -m benchmarks.future judge FOLDER...
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.future_protocol import Window, day_at
from whyrec.settings import load
from whyrec.storage.warehouse import Warehouse

OURS, DRAWS = "whyrec", 2000
REVIEWS = """
    SELECT user_id, item_id, rating, reviewed_at, city FROM reviews LEFT JOIN items USING (item_id)
    WHERE user_id IS NOT NULL ORDER BY reviewed_at, review_id"""
LISTS = "SELECT user_id, item_id FROM recommendations WHERE model = 'grounded' ORDER BY rank"


def export(dataset, folder):
    reviews = Warehouse.of(load(dataset)).query(REVIEWS).to_pandas()
    reviews["reviewed_at"] = reviews["reviewed_at"].dt.tz_localize(None)
    Path(folder).mkdir(parents=True, exist_ok=True)
    reviews.to_parquet(Path(folder, "reviews.parquet"))
    return reviews


def serve(dataset, folder):
    cutoff = f"--as-of={day_at(export(dataset, folder), 0.9):%Y-%m-%d}"
    for stage in ("extract", "features", "train", "promote", "score"):
        subprocess.run(
            [sys.executable, "-m", "whyrec", stage, "--dataset", dataset, cutoff], check=True
        )
    rows = Warehouse.of(load(dataset)).query(LISTS).to_pandas()
    lists = rows.groupby("user_id")["item_id"].agg(list)
    lists.to_frame(OURS).to_parquet(Path(folder, f"lists-{OURS}.parquet"))


def measured(folder):
    """Each judged user's NDCG@10 under each model, and whether they had written once."""
    reviews = pd.read_parquet(folder / "reviews.parquet")
    window = Window.of(reviews, day_at(reviews, 0.9))
    files = map(pd.read_parquet, sorted(folder.glob("lists-*.parquet")))
    ndcg = pd.DataFrame({name: window.ndcg(each[name]) for each in files for name in each})
    return ndcg, window.past["user_id"].value_counts().reindex(ndcg.index) == 1


def ratio(ndcg, random):
    """Ours over that of the peer that is best on these very users: the estimate, then draws."""
    peer = ndcg.drop(columns=OURS).mean().idxmax()
    weights = np.vstack([np.ones(len(ndcg)), random.exponential(size=(DRAWS, len(ndcg)))])
    return peer, weights @ ndcg[OURS] / (weights @ ndcg[peer])


def interval(values):
    return "{:.2f} ({:.2f} to {:.2f})".format(values[0], *np.quantile(values[1:], [0.025, 0.975]))


def judge(*folders):
    random, means, ratios = np.random.default_rng(0), {}, []
    for folder in map(Path, folders):
        ndcg, wrote_once = measured(folder)
        means[folder.name] = ndcg.mean()
        for who, rows in {"users": ndcg, "with one review": ndcg[wrote_once]}.items():
            peer, values = ratio(rows, random)
            ratios += [values] if who == "users" else []
            print(f"{folder.name}, {len(rows)} {who}: {interval(values)} times {peer}")
    print(tabulate(pd.DataFrame(means), "keys", floatfmt=".4f"))
    print("Geometric mean:", interval(np.exp(np.log(ratios).mean(0))))


if __name__ == "__main__":
    {"serve": serve, "judge": judge}[sys.argv[1]](*sys.argv[2:])
