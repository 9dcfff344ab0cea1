"""RMSE and fit time of the factor models beside Surprise's and Cornac's, on one split.

Usage: python -m benchmarks.peers [DATASET], after `whyrec features` for today. Without a dataset
it generates a million long-tailed ratings. It needs the `peers` extra.
"""

import argparse
import time
from dataclasses import replace
from functools import cached_property, partial

import cornac
import pandas as pd
import surprise
import torch
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.synthetic import generated
from whyrec.dates import today
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models import zoo
from whyrec.models.base import STARS, Training
from whyrec.models.data.dataset import UNKNOWN
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.metrics import rmse
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot


class Contest:
    """Each `fit_` method gives a function from rows to stars. Each library's input is made once."""

    def __init__(self, data, test):
        self.data, self.test = replace(data, anonymous=data.anonymous[:0]), test
        train = data.train
        self.triples = list(zip(*(each.tolist() for each in columns(train)), strict=True))

    @cached_property
    def surprise_set(self):
        frame = pd.DataFrame(self.triples)
        return surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()

    @cached_property
    def cornac_set(self):
        rows = cornac.data.Dataset.from_uir(self.triples, seed=0)
        sentiment = cornac.data.SentimentModality(data=opinions(self.data.train, self.triples))
        sentiment.build(uid_map=rows.uid_map, iid_map=rows.iid_map, dok_matrix=rows.dok_matrix)
        rows.add_modalities(sentiment=sentiment)
        return rows

    def fit_whyrec(self, name, epochs=Training.epochs, **settings):
        config = zoo.model_type(name).config_type(**settings)
        return zoo.fit(name, config, self.data, Training(epochs=epochs, device="cpu")).ratings

    def fit_surprise(self, name, **settings):
        model = getattr(surprise, name)(**settings, random_state=0).fit(self.surprise_set)
        return partial(one_by_one, lambda user, item: model.predict(user, item).est)

    def fit_cornac(self, name, **settings):
        rows = self.cornac_set
        model = getattr(cornac.models, name)(**settings, seed=0).fit(rows)
        users, items = rows.uid_map, rows.iid_map

        def rate(user, item):
            return model.rate(users.get(user, len(users)), items.get(item, len(items)))

        return partial(one_by_one, rate)

    def run(self, library, name, grid):
        """The test RMSE, CPU seconds and settings of the fit that does best on validation."""
        if library != "whyrec":
            getattr(self, f"{library}_set")  # made outside the clock
        trials = []
        for settings in grid:
            start = time.process_time()
            predict = getattr(self, f"fit_{library}")(name, **settings)
            seconds = time.process_time() - start
            trials.append((error(predict, self.data.validation), predict, seconds, settings))
        _, predict, seconds, settings = min(trials, key=lambda trial: trial[0])
        return error(predict, self.test), seconds, settings

    def seconds_to_match(self, name, settings, goal):
        """Of our shortest fit whose test RMSE is as low as a peer's."""
        for epochs in range(1, 10):
            found, seconds, _ = self.run("whyrec", name, [settings | {"epochs": epochs}])
            if found <= goal:
                return seconds
        return float("nan")


def columns(rows):
    return rows.user, rows.item, rows.rating


def one_by_one(rate, rows):
    pairs = zip(rows.user.tolist(), rows.item.tolist(), strict=True)
    return torch.tensor([float(rate(*pair)) for pair in pairs]).clamp(*STARS)


def error(predict, rows):
    return rmse(predict(rows), rows.rating)


def opinions(train, triples):
    """Cornac's (user, item, [(feature, opinion, polarity)]), from the mentions that `efm` reads."""
    polarities = [{} for _ in triples]
    for sign, features in ((0, train.mentioned), (1, train.praised), (-1, train.faulted)):
        for row, feature in zip(*(each.tolist() for each in features.pairs()), strict=True):
            if feature != UNKNOWN:
                polarities[row][feature] = polarities[row].get(feature, 0) + sign
    return [
        (user, item, [(feature, "", sign) for feature, sign in said.items()])
        for (user, item, _), said in zip(triples, polarities, strict=True)
    ]


def grid(names, values, **fixed):
    """One setting for each value, which all of `names` take."""
    return [fixed | dict.fromkeys(names.split(), value) for value in values]


HEADERS = ["RMSE", "CPU s", "our RMSE / its", "its time / ours", "at its RMSE", "settings"]
FORMATS = ("", ".4f", ".3f", ".3f", ".1f", ".1f")
OURS = grid("penalty", [5.0, 2.5, 10.0, 20.0])
SGD = [0.05, 0.02, 0.15, 0.4]
ENTRIES = {  # 16 factors each, and for EFM 10 explicit and 14 latent: whyrec's defaults
    "pmf": [
        ("surprise", "SVD", grid("reg_all", SGD, n_factors=16, lr_all=0.01)),
        ("cornac", "MF", grid("lambda_reg", SGD, k=16)),
        ("cornac", "PMF", grid("lambda_reg", [0.01, 0.001, 0.03, 0.1], k=16)),
    ],
    "nmf": [
        ("surprise", "NMF", grid("reg_pu reg_qi", [0.06, 0.15], n_factors=16)
            + grid("reg_pu reg_qi", [0.15, 1.0], n_factors=16, biased=True, init_high=0.1)),
        ("cornac", "NMF", grid("lambda_u lambda_v", [0.06, 0.15], k=16)
            + grid("lambda_u lambda_v", [0.15, 1.0], k=16, use_bias=True)),
    ],
    "svdpp": [("surprise", "SVDpp", grid("reg_all", SGD, n_factors=16, cache_ratings=True))],
    "efm": [
        ("cornac", "EFM", grid("lambda_u lambda_h", [0.01, 0.03, 0.1, 0.003],
            num_explicit_factors=10, num_latent_factors=14)),
    ],
}  # fmt: skip


def stored(dataset):
    settings = load(dataset)
    rows = TrainingData(settings, Snapshot.require(settings, today()))
    data, examples = rows.dataset("train"), rows.examples
    return data, data.catalog.examples(part(examples, "test"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--trials", type=int, default=4, choices=range(1, 5))
    parser.add_argument("--model", action="append", choices=ENTRIES)
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    contest = Contest(*(stored(options.dataset) if options.dataset else generated()))
    for model in options.model or ENTRIES:
        ours, our_seconds, own = contest.run("whyrec", model, OURS[: options.trials])
        table = [("whyrec", ours, our_seconds, None, None, None, own)]
        for library, name, choices in ENTRIES[model]:
            theirs, seconds, settings = contest.run(library, name, choices[: options.trials])
            matched = contest.seconds_to_match(model, own, theirs)
            ratios = ours / theirs, seconds / our_seconds, seconds / matched
            table.append((f"{library} {name}", theirs, seconds, *ratios, settings))
        print(tabulate(table, [model, *HEADERS], floatfmt=FORMATS), "\n", flush=True)


if __name__ == "__main__":
    main()
