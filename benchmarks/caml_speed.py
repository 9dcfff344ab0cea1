"""Times CAML's training beside a literal transcription of its equations, at the same sizes.

Usage: python -m benchmarks.caml_speed DATASET [EPOCHS], after `whyrec features` for today.
"""

import sys
import time

import torch
from tabulate import tabulate

from tests.support.literal_caml import FULL_SOFTMAX, LiteralCaml
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.base import Training
from whyrec.models.caml.model import Caml, CamlConfig
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot


def train(kind, config, data, epochs):
    """Examples a second over the training steps, and the best validation loss of a sentence."""
    steps, likelihoods = {}, []
    training = Training(
        epochs=epochs,
        on_step=lambda epoch, done, _: steps.setdefault(epoch, []).append(
            (done, time.perf_counter())
        ),
        on_epoch=lambda _, losses: likelihoods.append(losses["validation_likelihood_loss"]),
    )
    torch.manual_seed(0)
    kind(config, data.catalog).fit(data, training)
    examples, seconds = (sum(each[-1][i] - each[0][i] for each in steps.values()) for i in (0, 1))
    return examples / seconds, min(likelihoods)


def main(dataset, epochs="2"):
    settings = load(dataset)
    data = TrainingData(settings, Snapshot.require(settings, today()), [Caml]).dataset("train")
    fast = train(Caml, CamlConfig(), data, int(epochs))
    literal = train(LiteralCaml, CamlConfig(**FULL_SOFTMAX), data, int(epochs))
    rows = [("whyrec", *fast), ("literal", *literal)]
    print(tabulate(rows, ["", "examples a second", "validation loss"], floatfmt=".1f"))
    print(f"{fast[0] / literal[0]:.1f} times as fast; {len(data.catalog.vocabulary.tokens)} tokens")


if __name__ == "__main__":
    main(*sys.argv[1:])
