"""`whyrec compare` on real Delta tables and a real MLflow store."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from click.testing import CliRunner

import whyrec.models
from tests.support import planted
from tests.support.warehouses import seal
from whyrec import sample, tables
from whyrec.cli import main
from whyrec.dates import today
from whyrec.jobs.compare.stage import contestants
from whyrec.jobs.extract.stage import extract
from whyrec.jobs.ingest import stage as ingest
from whyrec.jobs.runtime import session as spark
from whyrec.jobs.shared import fingerprints
from whyrec.models import zoo
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import snapshot_name
from whyrec.storage.warehouse import Warehouse


class Workspace:
    def __init__(self, home):
        self.home, self.settings = home, load("test", home=home)
        self.warehouse = Warehouse.of(self.settings)

    def plant(self, seed, examples):
        """A snapshot as `features` leaves one, so that no JVM is needed."""
        name = snapshot_name(
            load("test", home=self.home, overrides=[f"features.seed={seed}"]), today()
        )
        self.warehouse.append(tables.FEATURE_WEIGHTS, filled(tables.FEATURE_WEIGHTS, [], name))
        rows = filled(tables.EXAMPLES, examples.to_pylist(), name)
        self.warehouse.overwrite(tables.EXAMPLES, rows, snapshot=name)
        seal(self.warehouse, name, code=fingerprints.features(), content=f"{seed} {len(examples)}")

    def call(self, options):
        arguments = ["compare", "--dataset", "test", *options.split()]
        environment = {"WHYREC_HOME": str(self.home)}
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)

    def compare(self, options):
        result = self.call(f"{options} --json")
        assert result.exit_code == 0, result.stderr
        return {(row["model"], row["metric"]): row for row in json.loads(result.stdout)}

    def runs(self):
        registry = Registry(self.settings)
        return registry.client.search_runs([registry.experiment], order_by=["start_time ASC"])


def filled(table, rows, snapshot=None):
    labels = {"snapshot": snapshot, "as_of": today(), "source_file": "dump", "content_hash": 0}
    return pa.Table.from_pylist([row | labels | {"ingested_at": 0} for row in rows], table.schema)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("home"))
    workspace.warehouse.append(
        tables.REVIEWS, filled(tables.REVIEWS, planted.examples(1).to_pylist())
    )
    for seed in (0, 1):
        workspace.plant(seed, planted.examples(seed=seed))
    # Making an MLflow store takes seconds, so the copies share the work.
    Registry(load("other", home=workspace.home))
    return workspace.home


@pytest.fixture
def workspace(template, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[2] / "support/toy.py", tmp_path)
    monkeypatch.setattr(whyrec.models, "__path__", [*whyrec.models.__path__, str(tmp_path)])
    monkeypatch.setitem(zoo.MODELS, "toy", "toy:Toy")
    monkeypatch.setattr(spark, "start", lambda settings: pytest.fail("a JVM was started"))
    yield Workspace(shutil.copytree(template, tmp_path / "home"))
    sys.modules.pop("whyrec.models.toy", None)
    fingerprints._read.cache_clear()


class Fits(list):
    """The config of each fit. The one at `stop` is interrupted."""

    stop = None


@pytest.fixture
def fits(monkeypatch):
    configs, fit = Fits(), zoo.fit

    def watched(name, config, *rest):
        if len(configs) == configs.stop:
            configs.stop = None
            raise KeyboardInterrupt
        configs.append(config)
        return fit(name, config, *rest)

    monkeypatch.setattr(zoo, "fit", watched)
    return configs


def test_the_leaderboard_is_a_mean_over_splits_with_paired_tests(workspace):
    options = "--model toy --model bias --model popular --splits 2 --trials 1"
    rows = workspace.compare(options)
    bias, toy = rows["bias", "rmse"], rows["toy", "rmse"]
    first, second = (split["value"] for split in bias["splits"])
    assert first != second
    assert bias["low"] < bias["value"] == pytest.approx((first + second) / 2)
    assert (bias["place"], bias["rival"], toy["place"], toy["rival"]) == (1, "toy", 2, "bias")
    assert toy["gap"] == pytest.approx(toy["value"] - bias["value"])
    assert 0 < toy["gap_low"] < toy["gap"] < toy["gap_high"]
    assert toy["p_value"] < 0.01
    assert {model for model, metric in rows if metric == "ndcg"} == {"toy", "bias", "popular"}
    assert ("popular", "rmse") not in rows
    assert rows["bias", "training_seconds"]["value"] > 0

    margin = (bias["high"] - bias["low"]) / 2
    assert f"{bias['value']:.4f} ±{margin:.4f} *" in workspace.call(options).stdout
    stored = workspace.warehouse.read(tables.LEADERBOARD).to_pylist()
    assert {(row["model"], row["metric"]): row["value"] for row in stored} == {
        key: row["value"] for key, row in rows.items()
    }
    assert len(stored) == len(rows), "the second command added nothing"
    assert not Registry(workspace.settings).client.search_registered_models()


def test_tuning_sees_validation_only_and_keeps_what_the_user_fixed(workspace, fits, monkeypatch):
    seen, measure = [], Evaluator.measure

    def watched(self, model, rows, wanted):
        seen.append((*set(rows["split"].to_pylist()), model.config))
        return measure(self, model, rows, wanted)

    monkeypatch.setattr(Evaluator, "measure", watched)
    row = workspace.compare("--model toy --trials 5 --set model.toy.size=7")["toy", "rmse"]
    parent, *trials = workspace.runs()
    best = min(trials, key=lambda run: run.data.metrics["validation_rmse"])
    assert [split for split, _ in seen] == ["validation"] * 5 + ["test"]
    assert seen[-1][1] == fits[trials.index(best)]
    assert (fits[0].offset, {each.size for each in fits}) == (2.0, {7})
    assert json.loads(row["splits"][0]["tuned"]) == {"offset": float(best.data.params["offset"])}
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
    assert parent.data.metrics["test_rmse"] == row["value"] < 0.5


def test_an_interrupted_comparison_resumes_and_ends_the_same(workspace, fits, tmp_path):
    steady = Workspace(shutil.copytree(workspace.home, tmp_path / "steady"))
    expected = steady.compare("--model toy --trials 6")["toy", "rmse"]["value"]
    planned, fits[:], fits.stop = list(fits), [], 3
    assert workspace.call("--model toy --trials 6").exit_code == 1
    assert workspace.compare("--model toy --trials 6")["toy", "rmse"]["value"] == expected
    assert fits[:6] == planned
    assert len(fits) <= 7, "at most the best trial is fitted again"
    assert Counter(run.info.status for run in workspace.runs()) == {"FINISHED": 7, "KILLED": 1}


def test_only_what_changed_is_redone(workspace, fits, tmp_path):
    def fitted(options=""):
        fits.clear()
        workspace.compare(f"--model bias --model toy --trials 1 {options}")
        return [type(config).__name__ for config in fits]

    workspace.compare("--model bias --trials 9")
    assert fitted() == ["ToyConfig"]
    assert fitted() == []
    assert fitted("--trials 2") == ["ToyConfig"]
    assert fitted("--set model.toy.offset=0.5") == ["ToyConfig"]
    with (tmp_path / "toy.py").open("a") as source:
        source.write("CHANGED = True\n")
    fingerprints._read.cache_clear()
    assert fitted() == ["ToyConfig"]
    workspace.plant(0, planted.examples(users=100))
    assert fitted() == ["BiasConfig", "ToyConfig"]


def test_a_time_budget_starts_no_further_trial(workspace):
    rows = workspace.compare("--model toy --set compare.seconds=0.0001")
    assert rows["toy", "rmse"]["splits"][0]["trials"] == 1


def test_a_trial_that_diverges_is_passed_over(workspace):
    rows = workspace.compare("--model toy --trials 2 --set model.toy.diverges_above=1.5")
    assert json.loads(rows["toy", "rmse"]["splits"][0]["tuned"])["offset"] <= 1
    assert [run.info.status for run in workspace.runs()] == ["FINISHED", "FAILED", "FINISHED"]


def test_a_model_that_cannot_run_is_left_out_and_tried_again_next_time(workspace, fits):
    options = "--model toy --trials 1 --set model.toy.needs_text=true"
    result = workspace.call(f"{options} --model bias")
    assert result.exit_code == 0
    assert "Left out: toy. These reviews have no text." in result.stdout
    alone = workspace.call(options)
    assert (alone.exit_code, len(fits)) == (2, 3)
    assert "No model could be compared.\n  toy: These reviews have no text." in alone.stderr


def test_with_no_validation_rows_a_model_keeps_its_own_settings(workspace):
    workspace.plant(0, planted.examples().filter(pc.field("split") != "validation"))
    (split,) = workspace.compare("--model toy")["toy", "rmse"]["splits"]
    assert (split["trials"], json.loads(split["tuned"])) == (1, {"offset": 2.0, "size": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model bias --model bais", "Did you mean bias"),
        ("--model bias --splits 0", "compare.splits = 0"),
        ("--model bias --model toy --set model.toy.ofset=1", "Did you mean offset"),
        ("--model bias --dataset empty", "There are no reviews"),
        ("--model bias --set features.seed=1", "too few reviews to hold any out"),
    ],
)
def test_a_mistake_gets_one_message_before_any_training(workspace, fits, options, message):
    workspace.plant(1, planted.examples().filter(pc.field("split") == "train"))
    result = workspace.call(options)
    assert (result.exit_code, result.stdout, fits) == (2, "", [])
    assert message in result.stderr


def test_the_default_is_the_datasets_models_and_their_baselines(tmp_path):
    settings = load(home=tmp_path, overrides=["models=['caesar', 'bias']"])
    assert contestants(settings, []) == ["bias", "trending-ease", "pop", "caesar"]
    assert sorted(contestants(settings, ["bias", "all"])) == sorted(zoo.MODELS)


@pytest.mark.slow
def test_two_processes_side_by_side_share_the_work(workspace, monkeypatch):
    monkeypatch.setenv("WHYREC_HOME", str(workspace.home))
    command = [sys.executable, "-m", "whyrec", "compare", "--model", "bias", "--splits", "2"]
    both = [subprocess.Popen([*command, "--model", name]) for name in ("bias", "popular")]
    assert [process.wait() for process in both] == [0, 0]
    compared = Counter(run.data.tags.get("compared") for run in workspace.runs())
    assert compared == {"bias": 2, "popular": 2, None: 4}
    assert len(set(workspace.warehouse.read(tables.LEADERBOARD)["compared_at"])) == 2


@pytest.mark.slow
def test_each_split_is_a_snapshot_made_from_the_reviews(job):
    ingest.ingest(job, [str(sample.write_dump(job.settings.home / "landing", users=200))])
    extract(job)
    workspace = Workspace(job.settings.home)
    by_time = workspace.compare("--model bias --splits 2 --k-core 2")["bias", "rmse"]
    windows = workspace.warehouse.read(tables.EXAMPLES).to_pylist()
    latest, earlier = (
        [row["reviewed_at"] for row in windows if (row["as_of"], row["split"]) == (day, "test")]
        for day in sorted({row["as_of"] for row in windows}, reverse=True)
    )
    assert max(earlier) < min(latest)
    protocol = json.loads(by_time["protocol"])
    assert (protocol["split"], protocol["k_core"], protocol["splits"]) == ("time", 2, 2)

    seeded = workspace.compare("--model bias --splits 2 --set features.split=hash")["bias", "rmse"]
    assert len({split["value"] for split in (*seeded["splits"], *by_time["splits"])}) == 4
    assert json.loads(seeded["protocol"])["split"] == "hash"


def test_ratings_without_text_give_a_leaderboard_whatever_the_models(workspace):
    texts = ("features", "praised", "opening", "concepts", "sentence")
    bare = dict.fromkeys(texts, ()) | {"reference": ""}
    workspace.plant(
        0, filled(tables.EXAMPLES, [r | bare for r in planted.examples(40).to_pylist()])
    )
    options = "--model bias --model lexrank --model nrt --model pop --trials 1 --set train.epochs=1"
    rows = workspace.compare(options)
    assert {model for model, _ in rows} == {"bias", "lexrank", "nrt", "pop"}
    assert rows["bias", "rmse"]["value"] < 1
    assert "rouge_l" not in {metric for _, metric in rows}
