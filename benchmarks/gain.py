"""Plots each model's gain in RMSE over biases against how many reviews the user had written.

Usage: python -m benchmarks.gain DATASET PICTURE [SETTING=VALUE ...], after `whyrec train` for today
with `--model bias` and with each model to plot.
"""

import math
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure
from tabulate import tabulate

from whyrec import tables
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.data.dataset import Ids
from whyrec.models.data.encoding import part
from whyrec.models.data.splits import learnt_through
from whyrec.models.evaluation.bootstrap import Measurement
from whyrec.models.evaluation.metrics import rating_errors
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot

GROUPS = {"0-2": 2, "3-4": 4, "5-9": 9, "10-19": 19, "20-49": 49, "50 or more": math.inf}
MIN_USERS = 10


def predictions(rows):
    """Of one run of each model that rates, all in one order."""
    stored = rows.warehouse.read(tables.PREDICTIONS, snapshot=[rows.snapshot.name])
    stored = stored.filter(pc.field("predicted").is_valid()).sort_by("review_id")
    runs = dict(zip(stored["model"].to_pylist(), stored["run_id"].to_pylist(), strict=True))
    return {name: stored.filter(pc.field("run_id") == runs[name]) for name in sorted(runs)}


def error(rows):
    errors = rows["predicted"].to_numpy() - rows["rating"].to_numpy()
    return rating_errors(errors, rows["user_id"].to_pylist())["rmse"]


def gains(rows):
    """By model and group, the percentage by which the RMSE is below that of biases."""
    models = predictions(rows)
    biases = models.pop("bias")
    users = Ids.of(biases["user_id"])
    learnt = part(learnt_through(rows.examples, rows.before_test), "train")
    written = users.encode(learnt["user_id"]).bincount(minlength=len(users))
    group = np.searchsorted([*GROUPS.values()], written[users.encode(biases["user_id"])])
    found = {name: {} for name in models}
    for number, label in enumerate(GROUPS):
        own = pa.array(group == number)
        if len(pc.unique(biases["user_id"].filter(own))) >= MIN_USERS:
            theirs = error(biases.filter(own))
            for name, ours in models.items():
                shares = error(ours.filter(own)).values / theirs.values
                found[name][label] = Measurement(100 * (1 - shares), theirs.users)
    return found


def plot(found, title):
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="The user's reviews in training")
    axes.set_ylabel("RMSE below that of biases, %")
    axes.axhline(0, color="grey", linewidth=0.8)
    for number, (name, by_group) in enumerate(found.items()):
        values = np.array([each.estimate for each in by_group.values()])
        margins = abs(np.array([each.interval for each in by_group.values()]).T - values)
        places = np.arange(len(values)) + 0.08 * (number - (len(found) - 1) / 2)
        axes.errorbar(places, values, margins, fmt="o-", markersize=4, linewidth=1, label=name)
        axes.set_xticks(range(len(values)), by_group)
    axes.legend(frameon=False, ncols=len(found))
    return figure


def main(dataset, picture, *overrides):
    settings = load(dataset, overrides=overrides)
    found = gains(TrainingData(settings, Snapshot.require(settings, today())))
    plot(found, dataset).savefig(picture, dpi=110)
    rows = [{"": name} | {k: m.estimate for k, m in own.items()} for name, own in found.items()]
    print(tabulate(rows, "keys", floatfmt="+.2f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
