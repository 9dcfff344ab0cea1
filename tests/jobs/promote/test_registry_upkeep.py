"""What people do to the registry in MLflow, and what `tidy` does to it."""

import os
import shutil
from datetime import timedelta

import mlflow
import pytest

from tests.support.promoted import TODAY
from whyrec import tables
from whyrec.errors import EXIT_CODE, WhyrecError
from whyrec.jobs.promote.rollback import roll_back
from whyrec.jobs.train.stage import train
from whyrec.jobs.upkeep.copies import holders, unregistered_holders
from whyrec.jobs.upkeep.tidy import tidy
from whyrec.storage.registry import Registry
from whyrec.storage.state import State


def logged_id(version):
    return version.source.removeprefix("models:/")


def folders(home):
    return {path.parts[-3] for path in home.home.glob("artifacts/*/models/*/artifacts/MLmodel")}


def test_a_deleted_alias_is_recorded_and_the_next_night_has_a_champion(home):
    home.registry.point("bias", "champion", None)
    assert home.night().promoted
    assert home.aliases() == {"champion": 1}
    assert home.outcomes() == [(1, "promoted"), (1, "moved_by_hand"), (1, "promoted")]


@pytest.mark.parametrize("gone", ["logged model", "files", "version", "registered model"])
def test_a_champion_that_was_deleted_is_trained_and_promoted_again(home, gone):
    client, champion = home.registry.client, home.version(1)
    match gone:
        case "logged model":
            client.delete_logged_model(logged_id(champion))
        case "files":
            shutil.rmtree(home.home / "artifacts/test/models" / logged_id(champion))
        case "version":
            client.delete_model_version("test-bias", "1")
        case "registered model":
            client.delete_registered_model("test-bias")
    with pytest.raises(WhyrecError, match=r"deleted in MLflow|no champion"):
        home.registry.require_champion("bias")

    assert home.night().promoted
    assert home.registry.require_champion("bias").run_id != champion.run_id


def test_a_deleted_experiment_is_named_with_its_cure(home):
    home.registry.client.delete_experiment(home.registry.experiment)
    result = home.call("train", "--set=train.seed=5")
    assert (result.exit_code, "mlflow experiments restore" in result.stderr) == (EXIT_CODE, True)
    home.registry.client.restore_experiment(home.registry.experiment)
    assert home.night("train.seed=5").promoted


def test_erasure_finds_an_untagged_model_and_files_that_await_collection(home):
    client, deleted = home.registry.client, home.version(3)
    client.delete_registered_model_tag("test-bias", "dataset")
    client.create_registered_model("test-other-bias")
    client.delete_model_version("test-bias", "3")
    client.delete_logged_model(logged_id(deleted))

    assert [each.number for each in holders(home.registry, "u1")] == [1, 2]
    (left,) = unregistered_holders(home.registry, "u1")
    assert logged_id(deleted) in left


def test_tidy_keeps_the_versions_in_use_and_a_set_number_more(home):
    assert home.night("train.seed=1").promoted
    served, copied, newest = (train(home.load(f"train.seed={n}"), "bias", TODAY) for n in (2, 3, 4))
    home.snapshot(TODAY - timedelta(9), content="backfill")
    train(home.settings, "bias", TODAY - timedelta(9))
    State(home.warehouse).record(tables.RECOMMENDATIONS, {"run_id": served.run_id}, "bias")
    home.registry.client.copy_model_version(f"models:/test-bias/{copied.number}", "elsewhere")

    assert tidy(home.load("tidy.keep_versions=1"))["versions dropped"] == 3

    kept = home.registry.versions()
    assert [each.number for each in kept] == [1, 2, served.number, newest.number]
    assert folders(home) == set(map(logged_id, [*kept, copied]))
    assert roll_back(home.settings, "bias").champion_after == 1
    assert train(home.load("train.seed=9"), "bias", TODAY).number == 8


def test_a_copy_keeps_to_its_own_files(trained, home):
    before = folders(trained)
    version = train(home.load("train.seed=7"), "bias", TODAY)
    assert folders(trained) == before
    assert folders(home) == before | {logged_id(version)}


def test_the_tracking_uri_of_the_environment_is_the_default(trained, home, monkeypatch):
    assert "MLFLOW_TRACKING_URI" not in os.environ
    home.registry.point("bias", "champion", 2)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", theirs := f"sqlite:///{trained.home}/mlflow.db")
    assert Registry(home.settings).champion("bias").number == 1
    assert mlflow.get_tracking_uri() == theirs
    own = home.load(f"tracking_uri=sqlite:///{home.home}/mlflow.db")
    assert Registry(own).champion("bias").number == 2

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///nowhere/mlflow.db")
    with pytest.raises(WhyrecError, match="full path"):
        Registry(home.settings)
