"""What each of a model's defaults gains: validation metrics with only that setting changed.

Usage: python -m benchmarks.differences DATASET MODEL 'SETTING=VALUE ...' ..., after
`whyrec features --set features.split=hash` for today. A bare SETTING takes the paper's value.
"""

import json
import sys

from tabulate import tabulate

from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import declared
from whyrec.settings import load
from whyrec.storage.serialise import parse_config
from whyrec.storage.snapshot import Snapshot

SHOWN = ("rmse", "acc", "div", "bleu", "rouge_l", "fmr", "fcr")
DECODING = {"beam", "consensus_weight", "phrases", "min_tokens", "rarity", "variety"}
"""These need no new fit."""
TRAINING = Training(patience=1)


def changes(text, paper):
    pairs = (each.partition("=") for each in text.split())
    return {name: json.loads(value) if value else paper[name] for name, _, value in pairs}


def variant(name, default, changed, data):
    config = parse_config(name, changed)
    if not changed.keys() <= DECODING:
        return zoo.fit(name, config, data, TRAINING)
    model = type(default)(config, data.catalog)
    model.load_state_dict(default.state_dict(), strict=False)
    return model.eval()


def main(dataset, name, *variants):
    settings, kind = load(dataset, overrides=["features.split=hash"]), zoo.model_type(name)
    rows = TrainingData(settings, Snapshot.require(settings, today()), [kind])
    data, validation = rows.dataset("train"), part(rows.examples, "validation")
    evaluator, wanted = rows.evaluator(data, "train"), [m for m in SHOWN if m in declared(kind)]
    default, table = zoo.fit(name, kind.config_type(), data, TRAINING), []
    for text in ("", *variants):
        changed = changes(text, kind.config_type.PAPER)
        model = variant(name, default, changed, data) if changed else default
        found = evaluator.measure(model, validation, wanted)
        table.append({"": text or "defaults"} | {m: each.estimate for m, each in found.items()})
        print(table[-1], file=sys.stderr, flush=True)
    print(tabulate(table, "keys", floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
