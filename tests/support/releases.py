"""What a release stores, in small. `python -m tests.support.releases` adds this one's."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import torch
from safetensors.torch import save_file

from tests.support import planted
from tests.support.fitted import small_config
from whyrec import tables
from whyrec.models import zoo
from whyrec.models.base import NamesFeatures, Training
from whyrec.models.evaluation.held_out_ranks import candidates
from whyrec.models.ranker import Ranker
from whyrec.storage import serialise

RELEASED = Path(__file__).parents[1] / "released"
TINY = {"dim": 4, "hidden": 8, "filters": 4, "reviews": 2}


@torch.inference_mode()
def answers(model, folder):
    """Numbers only: on another processor, rounding could tip a choice of words."""
    reviews, items = (pq.read_table(folder / f"{name}.parquet") for name in ("reviews", "items"))
    [(_, scores)] = Ranker(model, items).blocks(reviews["user_id"].unique().to_pylist(), reviews)
    if not isinstance(model, NamesFeatures):
        return {"items": scores}
    return {"items": scores, "features": model.weigh_features(model.catalog.queries(reviews))}


def store(folder):
    examples = planted.examples(users=30, items=12)
    data = planted.dataset(examples)
    reviews = examples.select(["user_id", "item_id", "rating", "reviewed_at", "context"])
    pq.write_table(reviews[:40:2], folder / "reviews.parquet")
    pq.write_table(candidates(data), folder / "items.parquet")
    (folder / "tables").mkdir()
    for name, table in tables.TABLES.items():
        pq.write_table(table.schema.empty_table(), folder / "tables" / f"{name}.parquet")
    for name in zoo.MODELS:
        config = small_config(name, TINY)
        model = zoo.fit(name, config, data, Training(epochs=3, device="cpu"))
        (own := folder / "models" / name).mkdir(parents=True)
        serialise.save(name, model, own)
        found = {key: each.contiguous() for key, each in answers(model, folder).items()}
        save_file(found, own / "answers.safetensors")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        store(Path(scratch))
        shutil.make_archive(RELEASED / version("whyrec"), "zip", scratch)
