"""Every stage through the command line, on a generated dump."""

import json
import math
import os
import re
import sys
from collections import defaultdict
from datetime import timedelta

import mlflow
import pandas as pd
import pytest

import whyrec
from tests.support.audit import audit
from tests.support.warehouses import lasting_rows
from tests.support.workspace import SETTINGS, Workspace
from whyrec import sample, tables
from whyrec.dates import today
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.text.mentions import find_mentions
from whyrec.models import zoo
from whyrec.storage.registry import Registry


def test_a_run_ends_with_a_champion_and_a_list_for_each_user(ran):
    assert ran.result["promote"]["promoted"]
    assert ran.champion().run_id == ran.result["train"]["run_id"]
    reviewed = {(row["user_id"], row["item_id"]) for row in ran.rows(tables.REVIEWS)}
    lists = defaultdict(list)
    for row in sorted(ran.rows(tables.RECOMMENDATIONS), key=lambda row: row["rank"]):
        assert (row["user_id"], row["item_id"]) not in reviewed
        lists[row["user_id"]].append(row["score"])
    assert lists.keys() == {user for user, _ in reviewed}
    assert sum(map(len, lists.values())) > 2.9 * len(lists)
    assert all(len(row) <= 3 and row == sorted(row, reverse=True) for row in lists.values())


def test_planted_features_come_back_from_the_weights_and_from_attention(ran, copy):
    run_id = copy.json("train", "--model=caesar", "--set=model.caesar.own_features=false")["run_id"]
    client = Registry(copy.settings).client
    assert len(client.get_metric_history(run_id, "validation_rating_loss")) == 5
    weights = ran.rows(tables.FEATURE_WEIGHTS, category=["companion"])
    companions = {
        row["review_id"]: row["context"]["companion"] for row in ran.rows(tables.EXAMPLES)
    }

    for companion, planted in sample.INTERESTS.items():
        top = {row["feature"] for row in weights if row["context"] == companion and row["rank"] < 4}
        assert top == set(planted)
    rows = copy.rows(tables.PREDICTIONS, run_id=[run_id])
    attended = [r for r in rows if r["explanation"].endswith(f" {companions[r['review_id']]}.")]
    assert len(attended) > 0.3 * len(rows)  # the others attend to the city
    for row in attended:
        assert set(row["features"][:3]) == set(sample.INTERESTS[companions[row["review_id"]]])


def test_every_served_claim_quote_and_link_is_true(ran):
    found = audit(whyrec.open(home=ran.home))

    assert [found[f"false {each}"] for each in ("claims", "quotes", "links")] == [0, 0, 0]
    assert 3 * found["claims"] >= found["quotes"] > 2 * found["claims"] > 4 * found["rows"]
    assert found["share of rows with a claim"] == 1
    assert found["share of linked rows of users with 3 reviews"] > 0.7
    assert found["contradictions"] == found["share of rows that say a thing twice"] == 0


def test_mlflow_holds_the_run_and_a_model_that_needs_no_warehouse(ran):
    trained, client = ran.result["train"], Registry(ran.settings).client
    run, stored = client.get_run(trained["run_id"]), ran.rows(tables.PREDICTIONS)

    errors = [(row["predicted"] - row["rating"]) ** 2 for row in stored]
    assert trained["test_rmse"] == pytest.approx(math.sqrt(sum(errors) / len(errors)))
    assert len(stored) == ran.result["features"]["test"]
    assert (run.data.params["model.dim"], run.data.params["train.epochs"]) == ("64", "5")
    assert all(row["item_rank"] >= 1 for row in stored)
    assert json.loads(run.data.tags["delta_versions"])["examples"] == 1
    assert {path.suffix for path in ran.home.glob("artifacts/**/data/**/*.*")} == {
        ".json",
        ".parquet",
        ".safetensors",
        ".whl",
    }

    row = stored[0]
    (example,) = ran.rows(tables.EXAMPLES, review_id=[row["review_id"]])
    request = {"user_id": row["user_id"], "item_id": row["item_id"], **example["context"]}
    model = mlflow.pyfunc.load_model("models:/hotels-grounded@champion")
    (answer,) = model.predict(pd.DataFrame([request])).itertuples()
    assert answer.predicted == pytest.approx(row["predicted"], abs=0.5)  # it has since seen the row
    assert "eviewers praise the " in answer.explanation


def test_an_excluded_item_leaves_the_stored_lists_and_other_models_rows_stay(copy):
    before = copy.rows(tables.RECOMMENDATIONS)
    barred = before[0]["item_id"]
    options = ["--model=lexrank", f'--set=score.exclude=["{barred}"]']
    for command in ("train", "promote", "score"):
        copy.json(command, *options)

    rows = copy.rows(tables.RECOMMENDATIONS, model=["lexrank"])
    assert {row["user_id"] for row in rows} == {row["user_id"] for row in before}
    assert barred not in {row["item_id"] for row in rows}
    kept = copy.rows(tables.RECOMMENDATIONS, model=["grounded"])
    assert sorted(map(str, kept)) == sorted(map(str, before))
    quoted = {text for row in rows for text in re.findall("“(.*)”", row["explanation"])}
    assert set() < quoted <= {row["sentence"].strip() for row in copy.rows(tables.MENTIONS)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recommend u --context companion=busines", "Did you mean business?"),
        ("recommend u --context company=business", "Did you mean companion?"),
        ("recommend u --context business", "as companion=business"),
        ("recommend u --model bias", "hotels-bias has no champion"),
        ("recommend --liked 1000 Olso_Grand", "Did you mean Oslo Grand"),
        ("recommend --liked 1000 --model bias", "cannot rank from liked items"),
        ("run --model cesar", "Did you mean caesar?"),
        ("train --as-of 2020-01-01", "Run `whyrec features`"),
        ("promote --model bias", "Run `whyrec train`"),
        ("extract --dataset other", "Run `whyrec ingest`"),
        ("ingest --dataset other", "Name the dumps"),
        ("sql select(1/0)", "zero"),
        ("sql copy(select(1))to'x.csv'", "Only a query"),
        ("features --as-of 1990-01-01", "no training example before this cutoff"),
    ],
)
def test_a_mistake_gives_one_message(ran, arguments, message):
    result = ran.call(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_second_run_changes_nothing(ran):
    before = ran.versions()
    again = ran.json("run")
    assert ran.versions() == before
    assert again["train"] == ran.result["train"]


def test_profiles_are_the_same_when_counted_anew(copy):
    """Today's come from the snapshot. Tomorrow has none, so `score` counts them itself."""

    def profiles():
        return {row["item_id"]: row | {"as_of": None} for row in copy.rows(tables.ITEM_PROFILES)}

    stored, tomorrow = profiles(), today() + timedelta(1)
    assert copy.json("score", "--as-of", str(tomorrow))["status"] == "scored"
    assert {row["as_of"] for row in copy.rows(tables.ITEM_PROFILES)} == {tomorrow}
    assert profiles() == stored


def test_a_backfill_stops_after_training_and_cannot_take_over(copy):
    before = copy.versions()
    result = copy.json("run", "--as-of", "2024-01-01")

    assert list(result)[-1] == "train"
    examples = copy.rows(tables.EXAMPLES, snapshot=[result["features"]["snapshot"]])
    earlier = [row for row in copy.rows(tables.REVIEWS) if row["reviewed_at"].year < 2024]
    assert {row["review_id"] for row in examples} == {row["review_id"] for row in earlier}
    assert not copy.json("promote", "--as-of", "2024-01-01")["promoted"]
    assert "older" in copy.json("score", "--as-of", "2024-01-01")["status"]
    assert "future" in copy.json("score", "--as-of", str(today() + timedelta(2)))["status"]
    assert copy.champion().number == 1
    assert copy.versions()["recommendations"] == before["recommendations"]


def test_a_run_that_is_left_without_a_champion_says_why(copy):
    result = copy.call("run", "--model=bias", "--set=promote.automatic=false")
    assert result.exit_code == 2
    assert "has no champion. Version 1 was approved. It passes on" in result.stderr


def test_a_changed_review_is_not_served_until_it_is_read_again(copy):
    record = {**sample.generate(users=1)[0], "text": "The casino was great."}
    (copy.home / "edit.json").write_text(json.dumps([record]))
    copy.json("ingest", str(copy.home / "edit.json"))
    for command in ("features", "score"):
        result = copy.call(command)
        assert result.exit_code == os.EX_TEMPFAIL
        assert "1 reviews are new or changed" in result.stderr


def test_a_review_that_came_after_the_snapshot_counts_in_the_profiles(copy):
    def reviews():
        return sum(row["reviews"] for row in copy.rows(tables.ITEM_PROFILES))

    before = reviews()
    sample.write_dump(copy.home / "landing", users=301)
    for command in ("ingest", "extract", "score"):
        copy.json(command)
    assert reviews() > before


def test_caml_serves_sentences_that_the_evidence_supports(copy):
    tiny = ["hidden=32", "dim=8", "learning_rate=0.02", "batch_size=32"]
    options = ["--model=caml", *(f"--set=model.caml.{each}" for each in tiny)]
    trained = copy.json("train", *options)
    assert copy.json("promote", *options)["reason"]
    # So tiny a model may rate worse than biases, which is the gate's matter and not this test's.
    mlflow.MlflowClient().set_registered_model_alias("hotels-caml", "champion", trained["version"])
    assert copy.json("score", *options)["share_generated"] > 0

    assert trained["test_rouge_l"] > 0
    assert "test_bleu" in trained  # 0 for some seeds, as it needs a run of four right words
    samples = mlflow.artifacts.load_dict(f"runs:/{trained['run_id']}/samples.json")
    assert {"explanation", "item_reviews", "user_concepts"} <= set(samples["columns"])
    assert len(copy.rows(tables.RECOMMENDATIONS, model=["grounded"])) == 900
    for row in copy.rows(tables.RECOMMENDATIONS, model=["caml"]):
        if row["is_generated"]:
            sentence, feature = row["explanation"].partition(". ")[0], row["evidence"][0]["feature"]
            assert feature in sentence
            assert sentence[0].isupper()
            assert {each.polarity for each in find_mentions([f"{sentence}."])[0]} == {1}


def test_held_out_reviews_reach_no_training_input(ran, tmp_path):
    held_out = {row["review_id"] for row in ran.rows(tables.EXAMPLES) if row["split"] != "train"}
    records = [
        {**record, "rating": 6 - record["rating"], "text": f"The casino was great. Visit {number}."}
        if record["id"] in held_out
        else record
        for number, record in enumerate(sample.generate(users=300))
    ]
    (tmp_path / "whyrec.toml").write_text(SETTINGS)
    (tmp_path / "reviews.json").write_text(json.dumps(records))
    changed = Workspace(tmp_path)
    for command in (["ingest", str(tmp_path / "reviews.json")], ["extract"], ["features"]):
        changed.json(*command)

    def inputs(workspace):
        found = [workspace.rows(tables.EXAMPLES, split=["train"])]
        found += map(workspace.rows, [tables.FEATURE_WEIGHTS, tables.VOCABULARY])
        return [sorted(map(str, rows)) for rows in found]

    assert len(changed.rows(tables.MENTIONS, feature=["casino"])) == len(held_out) > 100
    assert inputs(changed) == inputs(ran)


def test_three_ratings_with_no_text_or_date_get_recommendations(spark, tmp_path):
    (tmp_path / "whyrec.toml").write_text(SETTINGS)
    (tmp_path / "ratings.csv").write_text("user_id,item_id,rating\na,x,4\nb,x,4\nb,y,4\n")
    workspace = Workspace(tmp_path)

    result = workspace.json("run", str(tmp_path / "ratings.csv"), "--preset", "paper")

    assert result["promote"]["reason"].startswith("It passes untested")
    (row,) = workspace.rows(tables.RECOMMENDATIONS)
    assert (row["user_id"], row["item_id"], row["evidence"]) == ("a", "y", [])
    assert row["explanation"] == "Rated 4.0 of 5 in 1 review."
    assert workspace.json("recommend", "b") == []


@pytest.mark.slow
def test_reviews_after_the_cutoff_change_no_list(spark, tmp_path):
    """Nor do the items that only they name. One that an item file lists is on offer in both."""
    listed = "item_id,name,city,categories\n7,Harbour Loft,Oslo,Hotels\n"
    records, cutoff = sample.generate(users=60), "2024-09-01"
    other_future = [
        record
        | {"rating": 1, "text": "Awful casino.", "locationId": "7" + "0" * (n % 2)}
        | {"placeInfo": {"id": "7" + "0" * (n % 2)}}
        if record["publishedDate"] >= cutoff
        else record
        for n, record in enumerate(records)
    ]

    def lists(name, reviews):
        (landing := tmp_path / name / "landing").mkdir(parents=True)
        (landing.parent / "whyrec.toml").write_text(SETTINGS.replace("k = 3", "k = 30"))
        (landing / "reviews.json").write_text(json.dumps(reviews))
        (landing / "items.csv").write_text(listed)
        workspace = Workspace(landing.parent)
        for command in ("run", "promote", "score"):
            workspace.json(command, "--as-of", cutoff)
        return lasting_rows(workspace.warehouse, tables.RECOMMENDATIONS)

    first = lists("first", records)
    assert first == lists("second", other_future)
    assert any("Harbour Loft" in row and "It has no reviews yet" in row for row in first)


@pytest.mark.parametrize("model", ["grounded", "lexrank"])
def test_all_the_code_that_a_stage_runs_is_in_its_fingerprint(copy, model):
    """Such as code that is reached by name or through an argument, and not by an import."""
    options = [f"--model={model}", "--set=features.seed=1", "--set=score.k=2"]
    own = zoo.model_type(model).__module__
    roots = {"features": [], "train": [own], "promote": None, "score": [own]}
    for stage, more in roots.items():
        called = set()
        sys.setprofile(lambda frame, *_, seen=called: seen.add(frame.f_globals.get("__name__")))
        try:
            copy.json(stage, *options)
        finally:
            sys.setprofile(None)
        if more is not None:
            computing = {name for name in called if str(name).startswith(fingerprints.COMPUTING)}
            covered = fingerprints.sources(f"whyrec.jobs.{stage}.stage", *more)
            assert f"whyrec.jobs.{stage}.stage" in computing
            aside = (*fingerprints.PLUMBING, "whyrec.jobs.promote", "whyrec.jobs.upkeep.refit")
            assert [name for name in computing - covered.keys() if not name.startswith(aside)] == []
