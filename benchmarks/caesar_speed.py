"""How soon CAESAR reaches the best validation RMSE of its equations at the paper's settings.

Usage: python -m benchmarks.caesar_speed DATASET, after `whyrec features` for today.
"""

import sys
import time

import torch

from tests.support.literal_caesar import LiteralCaesar
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.base import Training
from whyrec.models.caesar import Caesar, CaesarConfig
from whyrec.models.evaluation.metrics import rmse
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot


def curve(kind, config, data):
    """The validation RMSE after each epoch and of the finished model, with the seconds so far."""
    torch.manual_seed(0)
    model, points, start = kind(config, data.catalog), [], time.perf_counter()

    def note(*_):
        nonlocal start
        seconds = time.perf_counter() - start
        points.append((rmse(model.ratings(data.validation), data.validation.rating), seconds))
        start = time.perf_counter() - seconds

    model.fit(data, Training(epochs=200, on_epoch=note))
    note()
    return points


def main(dataset):
    settings = load(dataset)
    data = TrainingData(settings, Snapshot.require(settings, today())).dataset("train")
    torch.optim.Adam([torch.zeros(1)])  # the first takes seconds, which are neither model's
    ours = curve(Caesar, CaesarConfig(), data)
    goal, theirs = min(curve(LiteralCaesar, CaesarConfig(**CaesarConfig.PAPER), data))
    print(f"The literal model's best validation RMSE is {goal:.4f}, after {theirs:.1f} s.")
    if reached := [seconds for error, seconds in ours if error <= goal]:
        print(f"whyrec is there after {reached[0]:.2f} s, {theirs / reached[0]:.0f} times as soon.")
    print("Its whole fit ends at {:.4f}, after {:.1f} s.".format(*ours[-1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
