"""A whole workspace as a release left it must go on working. A failure calls for a migration."""

import json
import shutil

import mlflow
import pandas as pd
import pytest

from tests.support.releases import RELEASED
from tests.support.workspace import Workspace
from whyrec import sample, tables
from whyrec.dates import today
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import Snapshot

CUTOFFS = ["2024-07-01", "2024-10-01"]
MODELS = ("grounded", "caesar", "caml")


@pytest.fixture(params=sorted(RELEASED.glob("workspace-*")), ids=lambda path: path.name)
def released(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "restored")
    return Workspace(tmp_path / "restored")


def ranked(rows):
    return [(row["item_id"], pytest.approx(row["score"], abs=1e-3)) for row in rows]


def recommended(workspace, model):
    return workspace.json("recommend", sample.USER, "--model", model)


def test_it_opens_whole_and_answers_as_it_did(released):
    then = json.loads((released.home / "answers.json").read_text())
    shutil.rmtree(released.home / "served")  # so that the models come from the registry

    # Lists have since dropped the items that would disappoint.
    then = {model: [row for row in then[model] if row["predicted"] >= 3] for model in MODELS}
    now = {model: recommended(released, model)[: len(then[model])] for model in MODELS}
    for model in MODELS:
        assert ranked(now[model]) == ranked(then[model]) != []
        for alias in ("champion", "previous"):
            loaded = mlflow.pyfunc.load_model(f"models:/hotels-{model}@{alias}")
            assert len(loaded.predict(pd.DataFrame([{"user_id": sample.USER}]))) > 3
    for row in now["grounded"]:  # claims are chosen and worded anew, from the stored ones
        (profile,) = released.rows(tables.ITEM_PROFILES, item_id=[row["item_id"]])
        assert {q["sentence"] for q in row["evidence"]} <= {
            q["sentence"] for q in profile["evidence"]
        }
        stated = [c for c in profile["claims"] if c["feature"] == row["evidence"][0]["feature"]]
        assert (
            "the {feature} ({agreeing} of the {mentioning} ".format(**stated[0])
            in row["explanation"]
        )
    assert "Run `whyrec run`" in released.call("search", "quiet").stderr
    for table in filter(released.warehouse.exists, tables.TABLES.values()):
        assert len(released.rows(table)) == released.warehouse.open(table).count()
    assert [each["champion"] for each in released.json("status")["models"]] == [2, 2, 2]
    assert [str(each.as_of) for each in Snapshot.all(released.warehouse)] == CUTOFFS[::-1]
    assert released.call("report").exit_code == 0


def test_it_takes_another_night_and_rolls_back(spark, released):
    arriving = json.loads((released.home / "next-night.json").read_text())
    before = {row["review_id"] for row in released.rows(tables.REVIEWS)}
    shutil.move(released.home / "next-night.json", released.home / "landing")

    night = released.json("run", "--model=grounded")

    after = {row["review_id"] for row in released.rows(tables.REVIEWS)}
    assert after == before | {review["id"] for review in arriving} != before
    assert (night["promote"]["promoted"], night["score"]["version"]) == (True, 3)
    stored = released.warehouse.open(tables.ITEM_PROFILES).schema().fields
    assert {each.name: each.nullable for each in stored}["mean_rating"]
    assert released.json("search", "pool") != []
    assert released.json("rollback")["version"] == 2
    served = released.rows(tables.RECOMMENDATIONS, model=["grounded"])
    assert {(row["model_version"], row["as_of"]) for row in served} == {(2, today())}
    assert Registry(released.settings).champion("grounded").number == 2
    assert {row["model_version"] for row in recommended(released, "caesar")} == {2}
    assert {str(each.as_of) for each in Snapshot.all(released.warehouse)} > set(CUTOFFS)


def test_it_rolls_back_before_any_night(spark, released):
    assert released.json("rollback", "--model=caml")["version"] == 1
    assert {row["model_version"] for row in recommended(released, "caml")} == {1}
