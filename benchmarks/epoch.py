"""Prints the seconds of one epoch: `python -m benchmarks.epoch DATASET MODEL [STEPS]`.

With STEPS, it stops after so many and scales their time to the whole epoch.
"""

import sys
import time
from contextlib import suppress

from whyrec.dates import today
from whyrec.jobs.reading import read_snapshot
from whyrec.jobs.recipe import model_config
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.settings import load
from whyrec.snapshot import Snapshot

WARM_UP = 10
"""The first steps also allocate and compile, which an epoch pays for only once."""


class EnoughError(Exception):
    pass


def main(dataset, model, steps="0"):
    settings, marks = load(dataset), []
    data, _ = read_snapshot(settings, Snapshot.require(settings, today()), [zoo.model_type(model)])

    def on_step(epoch, done, total):
        marks.append((done, time.perf_counter()))
        if len(marks) == int(steps):
            raise EnoughError

    with suppress(EnoughError):
        zoo.fit(model, model_config(settings, model), data, Training(epochs=1, on_step=on_step))
    (first, start), (last, end) = marks[WARM_UP], marks[-1]
    print((end - start) / (last - first) * len(data.train))


if __name__ == "__main__":
    main(*sys.argv[1:])
