"""Training, promotion, rollback and status on real Delta tables and MLflow, with no Spark."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pyarrow as pa
import pytest

from tests.support.promoted import EXAMPLES, TODAY, WORSE
from tests.support.warehouses import put
from whyrec import tables
from whyrec.errors import EXIT_CODE, WhyrecError
from whyrec.jobs.promote.rollback import roll_back
from whyrec.jobs.promote.stage import promote, record_moves
from whyrec.jobs.train import stage as train_stage
from whyrec.jobs.train.stage import train
from whyrec.jobs.upkeep.copies import holders, unregistered_holders
from whyrec.jobs.upkeep.files import TableFiles
from whyrec.models.data.encoding import part
from whyrec.models.training.checkpoint import Checkpoint
from whyrec.storage import serialise
from whyrec.storage.registry import Registry
from whyrec.storage.warehouse import Warehouse


class Killed(BaseException):
    pass


def kill(monkeypatch, steps, at):
    """Die just before step number `at` of those named."""
    counter = count()
    for owner, name in steps:

        def step(*arguments, original=getattr(owner, name), **options):  # noqa: B008
            if next(counter) == at:
                raise Killed
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, step)


def test_a_night_with_nothing_new_trains_and_promotes_nothing(home):
    tomorrow = TODAY + timedelta(1)
    home.snapshot(tomorrow)
    verdict = home.night(as_of=tomorrow)
    assert (verdict.version, verdict.reason) == (1, "It is the champion already.")
    assert (len(home.registry.versions()), home.outcomes()) == (3, [(1, "promoted")])

    home.snapshot(tomorrow, content="second")
    with pytest.raises(WhyrecError, match="Run `whyrec train`"):
        promote(home.settings, "bias", tomorrow)


def test_a_version_with_a_future_cutoff_does_not_stand_in_for_tonights(home):
    later = TODAY + timedelta(30)
    home.snapshot(later, content="second")
    assert "future" in home.night(as_of=later).reason
    home.snapshot(TODAY, content="second")
    assert train(home.settings, "bias", TODAY).snapshot.as_of == TODAY


def test_a_worse_version_is_rejected_with_its_figures(home):
    result = home.call("promote", f"--set={WORSE}", "--json")

    assert (result.exit_code, json.loads(result.stdout)["promoted"]) == (0, False)
    assert (home.aliases(), home.outcomes()[-1]) == ({"champion": 1}, (3, "rejected"))
    tags = home.version(3).tags
    checks = json.loads(tags["checks"])
    assert [(each["rival"], each["passed"]) for each in checks] == [
        ("bias", False),
        ("champion", False),
    ]
    assert checks[0]["ours"] == pytest.approx(home.registry.metrics(home.version(3))["test_rmse"])
    assert tags["verdict"] == "rejected"
    described = home.registry.client.get_model_version("test-bias", "3").description
    assert described == f"Rejected on {TODAY}. {tags['reason']}"
    assert f"off by {checks[0]['ours']:.3f} stars" in described


def test_a_rollback_is_recorded_once_and_promote_does_not_undo_it(home):
    with pytest.raises(WhyrecError, match="no previous champion"):
        roll_back(home.settings, "bias")
    assert home.night("train.seed=1").promoted
    assert home.aliases() == {"champion": 2, "previous": 1}

    assert roll_back(home.settings, "bias").version == roll_back(home.settings, "bias").version == 2
    assert "was rolled back" in home.night("train.seed=1").reason
    assert home.aliases() == {"champion": 1}
    assert home.outcomes() == [(1, "promoted"), (2, "promoted"), (2, "rolled_back")]
    news = home.registry.client.get_model_version("test-bias", "2").description.split("\n\n")
    assert [each.partition(" on ")[0] for each in news] == ["Rolled back", "Promoted"]


def test_an_experiment_is_never_taken_for_the_nights_challenger(home):
    train(home.load("train.seed=1"), "bias", TODAY)
    assert promote(home.settings, "bias", TODAY).version == 1
    assert home.aliases() == {"champion": 1}


def test_undoing_a_change_brings_the_former_champion_back(home):
    assert home.night("train.seed=1").promoted
    assert home.night().promoted
    assert home.aliases() == {"champion": 1, "previous": 2}


def test_upkeep_does_not_pass_for_a_stages_run(home):
    home.warehouse.create(tables.RECOMMENDATIONS)
    TableFiles(home.warehouse, tables.RECOMMENDATIONS).commit([])
    put(home.warehouse, tables.RECOMMENDATIONS, note="by another tool")
    assert json.loads(home.call("status", "--json").stdout)["last_run"]["score"] is None


def test_an_alias_moved_by_hand_stays_there(home):
    assert not home.night(WORSE).promoted
    assert home.night("train.seed=1").promoted

    home.registry.point("bias", "champion", 3)
    assert not home.night("train.seed=1").promoted
    assert home.aliases()["champion"] == 3
    record_moves(home.settings, "bias")
    assert home.outcomes()[-2:] == [(2, "promoted"), (3, "moved_by_hand")]


def test_an_erased_champion_makes_way_only_for_one_that_passes_and_never_returns(home):
    home.registry.tag(home.version(1), erased="true")
    assert not home.night(WORSE).promoted
    assert not home.night("train.seed=1", "promote.automatic=false").promoted
    assert home.night("train.seed=1").promoted
    with pytest.raises(WhyrecError, match="erased"):
        roll_back(home.settings, "bias")
    assert home.aliases() == {"champion": 2, "previous": 1}
    assert train(home.settings, "bias", TODAY).number == 4


def test_promotion_can_wait_for_a_person(home):
    for _ in range(2):
        assert not home.night("train.seed=1", "promote.automatic=false").promoted
    assert (home.aliases(), home.outcomes()[1:]) == ({"champion": 1}, [(2, "approved")])
    assert home.night("train.seed=1").promoted
    assert home.aliases() == {"champion": 2, "previous": 1}


@pytest.mark.parametrize("at", range(5))
def test_promotion_and_rollback_survive_a_kill_between_any_two_writes(home, monkeypatch, at):
    steps = [(Warehouse, "append"), (Registry, "point"), (Registry, "tag")]
    for command, aliases in [
        (lambda: promote(home.load("train.seed=1"), "bias", TODAY), {"champion": 2, "previous": 1}),
        (lambda: roll_back(home.settings, "bias"), {"champion": 1}),
    ]:
        with monkeypatch.context() as patch, suppress(Killed):
            kill(patch, steps, at)
            command()
        command()
        assert home.aliases() == aliases
    assert home.outcomes() == [(1, "promoted"), (2, "promoted"), (2, "rolled_back")]
    assert home.version(2).tags["verdict"] == "rolled_back"


def test_training_that_is_killed_at_every_step_registers_one_version(home, monkeypatch):
    settings = home.load("train.epochs=2")
    recent, abandoned = (home.home / "checkpoints/test/caesar" / name for name in "ab")
    for other in (recent, abandoned):
        other.mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    for step, at in [
        ((Checkpoint, "save"), 1),
        ((train_stage, "log_model"), 0),
        ((Registry, "register"), 0),
    ]:
        with monkeypatch.context() as patch:
            kill(patch, [step], at)
            with pytest.raises(Killed):
                train(settings, "caesar", TODAY)
        assert list(home.home.glob("checkpoints/test/caesar/*/*/*.pt"))
    version = train(settings, "caesar", TODAY)
    client = home.registry.client
    client.update_run(version.run_id, "RUNNING")  # as if killed once it had registered

    assert train(settings, "caesar", TODAY).number == version.number == 1
    (run,) = client.search_runs([home.registry.experiment], "tags.model = 'caesar'")
    assert (run.info.run_id, run.info.status) == (version.run_id, "FINISHED")
    losses = client.get_metric_history(version.run_id, "train_rating_loss")
    assert sorted(each.step for each in losses) == [1, 2, 2]  # the epoch that was not saved, again
    predictions = home.warehouse.read(tables.PREDICTIONS, model=["caesar"])
    assert len(predictions) == EXAMPLES["split"].to_pylist().count("test")
    assert list(home.home.glob("checkpoints/test/caesar/*")) == [recent]
    (orphan,) = unregistered_holders(home.registry, "u1")  # logged just before the last kill
    assert version.source.removeprefix("models:/") not in orphan
    assert unregistered_holders(home.registry, "nobody") == holders(home.registry, "nobody") == []
    assert len(holders(home.registry, "u1")) == 4


def test_two_trainings_at_once_register_one_version(home):
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(train, home.load("train.seed=2"), "bias", TODAY) for _ in range(2)]
    assert [each.result().number for each in both] == [4, 4]


def test_mlflow_being_down_is_one_message_and_worth_a_retry(home):
    with socket.socket() as unheard:  # bound, so that the port is ours, but not listening
        unheard.bind(("127.0.0.1", 0))
        uri, started = f"http://me:secret@127.0.0.1:{unheard.getsockname()[1]}", time.monotonic()
        result = home.call("train", f"--set=tracking_uri={uri}")

    assert time.monotonic() - started < 60
    assert result.exit_code not in (0, EXIT_CODE)
    (message,) = result.stderr.splitlines()
    assert "is unavailable" in message
    assert "secret" not in message


def test_status_tells_of_data_champions_and_verdicts(home):
    home.night(WORSE)
    refused = {
        "path": "gone/bad.csv",
        "status": "refused",
        "note": "no \x1b[2Jratings",
        "profile": {},
    }
    refused |= dict.fromkeys(["fingerprint", "settings", "layout"], "") | {"is_whole": True}
    refused |= dict.fromkeys(["read", "rejected", "modified_at", "ingested_at"], 0)
    home.warehouse.append(tables.FILES, pa.Table.from_pylist([refused], tables.FILES.schema))

    found = json.loads(home.call("status", "--json").stdout)

    assert found["data"]["reviews"] == len(EXAMPLES)
    assert found["data"]["last_arrival"] == "1970-01-01"
    assert (found["last_run"]["cutoff"], found["last_run"]["score"]) == (str(TODAY), None)
    assert found["last_run"]["train"]
    (model,) = found["models"]
    assert (model["champion"], model["last_training"]) == (1, "finished")
    assert model["last_verdict"]["outcome"] == "rejected"
    text = home.call("status").stdout
    assert all(words in text for words in ("bad.csv", "version 1, 0 days", "version 3 rejected"))
    assert "\x1b" not in text


def test_the_version_that_serves_has_learnt_from_every_review_and_its_trial_fit_has_not(
    home, tmp_path
):
    folder = home.registry.download(home.version(1), tmp_path)
    served, trial = serialise.load(folder), serialise.load(folder / "trial")
    train = part(EXAMPLES, "train")
    assert float(served.mean) == pytest.approx(EXAMPLES["rating"].to_numpy().mean())
    assert float(trial.mean) == pytest.approx(train["rating"].to_numpy().mean())
