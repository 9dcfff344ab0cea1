"""Tunes one library's models on the window from 80% to 90%, and writes their lists for the next.

Usage: python -m benchmarks.future_peers FOLDER LIBRARY, after `benchmarks.future serve`. It needs
optuna, pyarrow and the library, and not whyrec: RecTools wants an older Python and NumPy.

Each model has the same number of trials, in which it may also leave out older reviews. It is
judged alone and added to trending nearby, which is what an engineer would build next.
"""

import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from scipy import sparse

from benchmarks.future_protocol import Window, day_at

TRIALS = 10
HALF_LIVES, WEIGHTS = (15, 30, 60, 120, 240, 480, 960, 4000), (0.1, 0.2, 0.4, 0.8)


def decayed(window, half_life):
    return 0.5 ** ((window.start - window.past["reviewed_at"]).dt.days.to_numpy() / half_life)


def trending(window, half_life):
    item = window.items.get_indexer(window.past["item_id"])
    scores = np.log(np.bincount(item, decayed(window, half_life)) + 1e-3)
    return np.tile(scores.astype(np.float32), (len(window.liked), 1))


def nearby(window):
    cities = window.past.groupby("item_id")["city"].first().reindex(window.items).fillna("")
    city, (row, item) = pd.factorize(cities)[0], window.own
    visits = sparse.coo_array(
        (np.ones(len(row)), (row, city[item])), (len(window.liked), city.max() + 1)
    )
    return np.log(visits.toarray() / (np.bincount(city) / len(city)) + 1)[:, city].astype(
        np.float32
    )


def matrix(window, trial):
    """All users x items, with the judged users first, and each review decayed by its age."""
    past = window.past
    users = window.liked.index.append(
        pd.Index(past["user_id"].unique()).difference(window.liked.index)
    )
    weight = decayed(window, trial.suggest_float("half_life", 90, 4000, log=True))
    cells = users.get_indexer(past["user_id"]), window.items.get_indexer(past["item_id"])
    return sparse.csr_matrix((weight.astype(np.float32), cells))


def own_ease(window, trial):
    x = matrix(window, trial)
    penalty = trial.suggest_float("penalty", 3, 3000, log=True)
    p = np.linalg.inv((x.T @ x).toarray() + penalty * np.eye(x.shape[1], dtype=np.float32))
    return x[: len(window.liked)] @ (np.eye(len(p), dtype=np.float32) - p / p.diagonal())


def implicit_als(window, trial):
    from implicit.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(
        factors=trial.suggest_int("factors", 8, 64, log=True),
        regularization=trial.suggest_float("penalty", 1, 300, log=True),
        alpha=trial.suggest_float("alpha", 2, 60, log=True),
        iterations=10,
        random_state=0,
    )
    model.fit(matrix(window, trial), show_progress=False)
    return model.user_factors[: len(window.liked)] @ model.item_factors.T


def implicit_bm25(window, trial):
    from implicit.nearest_neighbours import BM25Recommender

    model = BM25Recommender(
        trial.suggest_int("neighbours", 50, 1000, log=True),
        trial.suggest_float("k1", 0.3, 100, log=True),
        trial.suggest_float("b", 0, 1),
    )
    model.fit(x := matrix(window, trial), show_progress=False)
    return (x[: len(window.liked)] @ model.similarity).toarray()


def latest(window, trial):
    """For models without weights: the latest reviews, and the judged users' earlier ones."""
    past = window.past
    start = day_at(past, 1 - trial.suggest_float("share", 0.2, 1))
    return past[(past["reviewed_at"] >= start) | past["user_id"].isin(window.liked.index)]


def lenskit(scorer, window, trial):
    from lenskit.data import ItemList, RecQuery, from_interactions_df

    rows = latest(window, trial)[["user_id", "item_id"]].astype(object)
    scorer.train(data := from_interactions_df(rows))
    items = ItemList(item_ids=window.items.to_numpy(object))
    queries = (
        RecQuery(user_id=user, history_items=data.user_row(user)) for user in window.liked.index
    )
    return np.stack([scorer(query, items).scores() for query in queries])


def lenskit_knn(window, trial):
    from lenskit.knn import ItemKNNScorer

    neighbours = trial.suggest_int("neighbours", 5, 100, log=True)
    return lenskit(ItemKNNScorer(max_nbrs=neighbours, feedback="implicit"), window, trial)


def lenskit_als(window, trial):
    from lenskit.als import ImplicitMFScorer

    scorer = ImplicitMFScorer(
        embedding_size=trial.suggest_categorical("factors", [8, 16, 32]),
        regularization=trial.suggest_float("penalty", 1, 300, log=True),
        weight=trial.suggest_float("alpha", 2, 60, log=True),
        epochs=8,
        user_embeddings="prefer",
    )
    return lenskit(scorer, window, trial)


def rectools(model, window, rows):
    from rectools.dataset import Dataset

    data = Dataset.construct(rows.rename(columns={"reviewed_at": "datetime"}))
    found = model.fit(data).recommend(
        window.liked.index, data, 500, filter_viewed=True, on_unsupported_targets="ignore"
    )
    scores = np.full((len(window.liked), len(window.items)), np.nan, np.float32)
    cells = (
        window.liked.index.get_indexer(found["user_id"]),
        window.items.get_indexer(found["item_id"]),
    )
    scores[cells] = found["score"]
    return scores


def rectools_ease(window, trial):
    from rectools.models import EASEModel

    weight = decayed(window, trial.suggest_float("half_life", 90, 4000, log=True))
    model = EASEModel(trial.suggest_float("penalty", 3, 3000, log=True))
    return rectools(model, window, window.past.assign(weight=weight))


def rectools_sasrec(window, trial):
    from pytorch_lightning import Trainer, seed_everything
    from rectools.models import SASRecModel

    seed_everything(0, verbose=False)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    model = SASRecModel(
        n_blocks=1,
        n_heads=1,
        n_factors=32,
        session_max_len=10,
        lr=trial.suggest_float("rate", 2e-3, 2e-2, log=True),
        dropout_rate=trial.suggest_float("dropout", 0.1, 0.5),
        get_trainer_func=lambda: Trainer(max_epochs=10, enable_model_summary=False, **quiet),
    )
    return rectools(model, window, latest(window, trial).assign(weight=1.0))


MODELS = {
    "numpy": {"EASE": own_ease},
    "implicit": {"implicit ALS": implicit_als, "implicit BM25": implicit_bm25},
    "lenskit": {"LensKit item k-NN": lenskit_knn, "LensKit ALS": lenskit_als},
    "rectools": {"RecTools EASE": rectools_ease, "RecTools SASRec": rectools_sasrec},
}


def standardised(scores):
    """A missing score is the row's lowest."""
    scores = np.nan_to_num(np.where(np.isnan(scores), np.nanmin(scores, 1, keepdims=True), scores))
    return (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-9)


def tuned(name, model, validation, test, simple):
    """The model's lists for `test`, alone and blended. `simple` is trending nearby in each."""
    tried = {name: [], f"{name} + trending nearby": []}

    def variants(scores, base):
        return {None: scores} | {w: base + w * standardised(scores) for w in WEIGHTS}

    def objective(trial):
        found = variants(model(validation, trial), simple[0])
        merits = {w: validation.ndcg(validation.lists(each)).mean() for w, each in found.items()}
        for weight, merit in merits.items():
            [*tried.values()][weight is not None].append((merit, trial.params, weight))
        return max(merits.values())

    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=0)
    optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, TRIALS)
    for label, trials in tried.items():
        merit, params, weight = max(trials, key=lambda each: each[0])
        print(f"{label}: {merit:.4f} on validation with {params}, weight {weight}", flush=True)
        scores = model(test, optuna.trial.FixedTrial(params))
        yield label, test.lists(variants(scores, simple[1])[weight])


def main(folder, library):
    reviews = pd.read_parquet(folder / "reviews.parquet")
    first, second = day_at(reviews, 0.8), day_at(reviews, 0.9)
    windows = validation, test = Window.of(reviews, first, second), Window.of(reviews, second)

    def best(scorer):
        half_life = max(
            HALF_LIVES,
            key=lambda h: validation.ndcg(validation.lists(scorer(validation, h))).mean(),
        )
        return [scorer(window, half_life) for window in windows]

    simple = best(lambda window, half_life: trending(window, half_life) + nearby(window))
    lists = {}
    if library == "numpy":
        lists["Trending"] = test.lists(best(trending)[1])
        lists["Trending nearby"] = test.lists(simple[1])
    for name, model in MODELS[library].items():
        lists |= tuned(name, model, validation, test, simple)
    pd.DataFrame(lists).to_parquet(folder / f"lists-{library}.parquet")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    main(Path(sys.argv[1]), sys.argv[2])
