"""SVD++ beside Surprise's on corpora of about 2,000 reviews, cut from larger ones by user or item.

Usage: python -m benchmarks.small_corpora DATASET..., after `whyrec features --set
features.split=hash` for today. It needs the `peers` extra.
"""

import sys

import numpy as np
import pyarrow.compute as pc

from benchmarks.peers import ENTRIES, OURS, Contest
from whyrec import tables
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.data.encoding import build_dataset, part
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot

REVIEWS, CUTS = 2000, 5


def corpora(dataset):
    settings = load(dataset, overrides=["features.split=hash"])
    examples = TrainingData(settings, Snapshot.require(settings, today())).examples
    for side in ("user_id", "item_id"):
        ids = pc.unique(examples[side]).sort()
        size = len(ids) * REVIEWS // len(examples)
        for start in range(0, min(CUTS, len(ids) // size) * size, size):
            yield examples.filter(pc.field(side).isin(ids[start : start + size]))


def ratio(examples):
    empty = (t.schema.empty_table() for t in (tables.ANONYMOUS_REVIEWS, tables.FEATURE_WEIGHTS))
    data = build_dataset(examples, *empty, features_per_context=1)
    contest = Contest(data, data.catalog.examples(part(examples, "test")))
    return contest.run("whyrec", "svdpp", OURS)[0] / contest.run(*ENTRIES["svdpp"][0])[0]


def main(*datasets):
    ratios = np.array([ratio(each) for dataset in datasets for each in corpora(dataset)])
    margin = 1.96 * ratios.std(ddof=1) / len(ratios) ** 0.5
    print(f"Our RMSE over Surprise's on {len(ratios)} corpora: {ratios.mean():.4f} ±{margin:.4f}")
    print(f"It ranges from {ratios.min():.3f} to {ratios.max():.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
