"""Prints the seconds of one epoch: `python -m benchmarks.epoch DATASET MODEL STEPS`.

They are scaled from STEPS steps, so that small and large corpora are timed for equally long.
"""

import sys
import time
from contextlib import suppress
from itertools import pairwise

from whyrec.dates import today
from whyrec.jobs.shared.recipe import model_config
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot

WARM_UP = 10
"""The first steps also allocate and compile, which a fit pays for only once."""


class EnoughError(Exception):
    pass


def main(dataset, model, steps):
    settings, marks = load(dataset), []
    data = TrainingData(
        settings, Snapshot.require(settings, today()), [zoo.model_type(model)]
    ).dataset("train")

    def on_step(epoch, done, total):
        marks.append((done, time.perf_counter()))
        if len(marks) > WARM_UP + int(steps):
            raise EnoughError

    with suppress(EnoughError):
        training = Training(epochs=1000, patience=1000, on_step=on_step)
        zoo.fit(model, model_config(settings, model), data, training)
    spans = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(marks[WARM_UP:]) if b[0] > a[0]]
    examples, seconds = map(sum, zip(*spans, strict=True))
    print(seconds / examples * len(data.train))


if __name__ == "__main__":
    main(*sys.argv[1:])
