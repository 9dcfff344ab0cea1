"""The whole pipeline, killed, doubled, backfilled and erased from; on a full disk; without MLflow.

Most of the time goes on starting JVMs, so all that is not to be killed runs in this process.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import pytest

from tests.conftest import QUICK_SPARK
from tests.support import workspace as plain
from tests.support.warehouses import column, files_holding, lasting_rows
from whyrec import sample, tables
from whyrec.dates import today
from whyrec.jobs.features.stage import features
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.train.stage import train
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import PARTS, Snapshot

pytestmark = pytest.mark.slow

SETTINGS = f"""
[datasets.hotels]
models = ["bias"]
score.k = 3
[spark.conf]
{"".join(f'"{key}" = "{value}"{os.linesep}' for key, value in QUICK_SPARK.items())}
"""
USER, SECRET = "zed-quill", "The zorblax pool was great."
EARLY, LATE = date(2024, 1, 1), date(2024, 6, 1)


class Workspace(plain.Workspace):
    def __init__(self, home, dump):
        home.mkdir(exist_ok=True)
        (home / "whyrec.toml").write_text(SETTINGS)
        super().__init__(home)
        self.dump, self.root = str(dump), Path(self.warehouse.root)

    def call(self, *arguments, status=0):
        result = super().call(*arguments)
        assert result.exit_code == status or (status is None and result.exit_code), result.stderr
        return result

    @contextmanager
    def started(self, *arguments):
        """The command as a process, whose whole group, JVM and all, is killed at the end."""
        scratch = {"SPARK_LOCAL_DIRS": str(self.home / "scratch"), "WHYREC_HOME": str(self.home)}
        command = [sys.executable, "-m", "whyrec", *arguments]
        with subprocess.Popen(command, env=os.environ | scratch, start_new_session=True) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def kill(self, *arguments, at):
        """SIGKILL the command as soon as it has made a file that matches `at`."""
        before = set(self.root.glob(at))
        with self.started(*arguments) as process:
            while set(self.root.glob(at)) <= before:
                assert process.poll() is None, f"{arguments} ended before {at}"
                time.sleep(0.002)
        assert process.returncode == -signal.SIGKILL

    def rows(self, table, **among):
        return lasting_rows(self.warehouse, table, **among)

    def tables(self):
        """But for `stage_state`, which names runs and Delta versions."""
        lasting = (table for table in tables.TABLES.values() if table is not tables.STAGE_STATE)
        return {table.name: self.rows(table) for table in lasting}

    def commits(self):
        return {name: self.warehouse.version(table) for name, table in tables.TABLES.items()}

    def versions(self):
        return [(each.number, each.aliases) for each in Registry(self.settings).versions()]


def write_dump(path, reviews, broken=()):
    path.write_text("".join(f"{line}\n" for line in [*map(json.dumps, reviews), *broken]))
    return path


@pytest.fixture(scope="module")
def reviews():
    """With one user who has reviewed every hotel, in sentences of the length that is quoted."""
    others = sample.generate(users=40)
    hotels = {review["locationId"]: review for review in others}
    praise = "The {} was great, and I told my old friend Zorblax so when we got home."
    return others + [
        hotels[hotel.id]
        | {"id": f"{USER}-{hotel.id}", "user": {"userId": USER}}
        | {"text": " ".join([SECRET, *map(praise.format, hotel.known_for)])}
        for hotel in sample.hotels()
    ]


@pytest.fixture(scope="module")
def dump(reviews, tmp_path_factory):
    bad = [reviews[-1] | {"rating": "zorblax"}, reviews[0] | {"rating": 9}]
    broken = json.dumps(reviews[-1]).replace('"rating":', "")
    return write_dump(tmp_path_factory.mktemp("landing") / "reviews.json", reviews + bad, [broken])


@pytest.fixture(scope="module")
def clean(spark, dump, tmp_path_factory):
    """A workspace after one undisturbed run. Tests that change it take `copy`."""
    workspace = Workspace(tmp_path_factory.mktemp("clean"), dump)
    workspace.call("run", workspace.dump)
    return workspace


@pytest.fixture
def copy(clean, tmp_path):
    return Workspace(shutil.copytree(clean.home, tmp_path / "home"), clean.dump)


@pytest.fixture
def fresh(dump, tmp_path):
    return Workspace(tmp_path / "fresh", dump)


def before_commit(table):
    return f"{table}/**/part-*"


def after_commit(table):
    return f"{table}/_delta_log/*1.json"


def test_stages_killed_before_and_after_their_commits_end_as_a_clean_run(clean, fresh):
    """Each process does what the one before it left undone, and is killed a little further on."""
    expected, run = clean.tables(), ("run", fresh.dump)
    kills = [
        (run, before_commit("reviews")),
        (run, after_commit("reviews")),
        (run, before_commit("mentions")),
        (run, after_commit("mentions")),
        (run, before_commit("examples")),
        (run, after_commit("examples")),
        (["features"], None),
        (["train"], "predictions/_delta_log/*0.json"),
        (["train"], after_commit("predictions")),
        (["train"], None),
        (["promote"], "promotions/_delta_log/*0.json"),
        (["promote"], after_commit("promotions")),
        (["promote"], None),
        (["score"], before_commit("recommendations")),
        (["score"], after_commit("recommendations")),
    ]
    for arguments, point in kills:
        if not point:
            fresh.call(*arguments)
        elif not (point.endswith("1.json") and any(fresh.root.glob(point))):
            fresh.kill(*arguments, at=point)  # unless the last kill came too late for that commit
        halves = [name for name, rows in fresh.tables().items() if rows not in ([], expected[name])]
        assert halves == [], point
        if list(Snapshot.all(fresh.warehouse)):
            assert all(fresh.rows(table) == expected[table.name] for table in PARTS)

    fresh.call(*run)
    assert fresh.tables() == expected
    assert fresh.versions() == [(1, ("champion",))]


def test_two_runs_at_once_do_the_work_of_one_and_a_reader_sees_only_whole_commits(clean, fresh):
    seen = defaultdict(set)
    with fresh.started("run", fresh.dump) as other, ThreadPoolExecutor() as pool:
        while not (fresh.home / "locks").exists():  # let it catch up with this warm process
            assert other.poll() is None
            time.sleep(0.01)
        ours = pool.submit(fresh.call, "run", fresh.dump)
        while other.poll() is None:
            for table in (tables.REVIEWS, tables.MENTIONS, tables.EXAMPLES, tables.RECOMMENDATIONS):
                seen[table].add(len(fresh.warehouse.read(table, table.key)))
            time.sleep(0.5)
        ours.result()

    assert other.returncode == 0
    assert (fresh.tables(), fresh.commits()) == (clean.tables(), clean.commits())
    assert fresh.versions() == [(1, ("champion",))]
    assert all(sizes <= {0, len(clean.rows(table))} for table, sizes in seen.items())


def test_backfills_beside_a_night_give_their_own_days_and_move_nothing(copy, fresh, reviews):
    def backfill(as_of):
        features(SparkJob(copy.settings), as_of)
        return train(copy.settings, "bias", as_of)

    def measured(workspace):
        registry, snapshot = Registry(workspace.settings), Snapshot.require(copy.settings, EARLY)
        metrics = registry.metrics(train(workspace.settings, "bias", EARLY))
        parts = (table for table in tables.TABLES.values() if "snapshot" in table.partition)
        rows = [workspace.rows(table, snapshot=[snapshot.name]) for table in parts]
        return rows, metrics | {"training_seconds": None}

    served = copy.rows(tables.RECOMMENDATIONS)
    with ThreadPoolExecutor() as pool:
        backfills = pool.map(backfill, [LATE, EARLY])
        copy.call("run", copy.dump)
        assert {version.number for version in backfills} == {2, 3}
    assert not copy.json("promote", "--as-of", str(LATE))["promoted"]
    assert copy.json("score", "--as-of", str(LATE))["status"].startswith("left as it was")
    assert copy.versions() == [(1, ("champion",)), (2, ()), (3, ())]
    assert copy.rows(tables.RECOMMENDATIONS) == served

    then = [review for review in reviews if review["publishedDate"] < str(EARLY)]
    fresh.call("run", str(write_dump(fresh.home / "then.json", then)), "--as-of", str(EARLY))
    assert measured(copy) == measured(fresh)
    assert fresh.versions() == [(1, ())]
    same, other = (Snapshot.require(each.settings, EARLY).content for each in (copy, fresh))
    assert same == other != Snapshot.require(copy.settings, LATE).content


def test_a_night_without_news_trains_nothing_even_after_tidying(copy, clean):
    for table in (tables.REVIEWS, tables.MENTIONS):  # as two nights leave them
        rows = copy.warehouse.read(table)
        copy.warehouse.overwrite(table, rows[:9])
        copy.warehouse.append(table, rows[9:])
    snapshot = features(SparkJob(copy.settings), today())
    assert snapshot.content == Snapshot.require(clean.settings, today()).content

    tidied = copy.json("tidy", "--set", "tidy.keep_days=0", "--set", "tidy.vacuum_hours=0")

    assert tidied["files compacted"] >= 4
    assert features(SparkJob(copy.settings), today()) == snapshot
    copy.call("run", copy.dump)
    assert (copy.tables(), copy.versions()) == (clean.tables(), [(1, ("champion",))])


def test_an_erased_user_is_in_no_file_and_stays_out(copy, reviews):
    found = {path.parts[0] for path in files_holding(copy.root, USER, "zorblax")}
    assert found >= {"rejects", "mentions", "vocabulary", "item_profiles", "recommendations"}
    others = sorted(review["id"] for review in reviews if review["user"]["userId"] != USER)
    copy.kill("forget", USER, at="mentions/_delta_log/*2.json")
    assert "An erasure was cut short" in copy.call("ingest", copy.dump).stderr

    erasure = copy.json("forget", USER)

    assert files_holding(copy.root, USER, "zorblax") == []
    assert (erasure["dumps"], erasure["rescored"]) == ([copy.dump], ["bias"])
    assert erasure["versions"] == ["bias version 1 @previous"]
    assert erasure["refitted"] == ["bias version 2"]
    assert set(column(copy.warehouse, tables.RECOMMENDATIONS, "model_version")) == {2}
    assert sorted(set(column(copy.warehouse, tables.EXAMPLES, "review_id"))) == others
    assert len(set(column(copy.warehouse, tables.RECOMMENDATIONS, "user_id"))) == 40

    again = shutil.copy(copy.dump, copy.home / "again.json")
    (copy.home / "unknown.txt").write_text(f"{SECRET} So says {USER}.")
    assert SECRET in copy.call("ingest", str(copy.home / "unknown.txt"), status=2).stderr
    (counts,) = copy.json("run", str(again))["ingest"]
    assert (counts["repeated"], counts["rejected"]) == (len(others), 1)
    assert counts["forgotten"] == len(reviews) - len(others) + 2
    assert files_holding(copy.root, USER, "zorblax") == []
    assert copy.versions() == [(1, ("previous",)), (2, ("champion",))]
    assert files_holding(copy.home / "served", USER) == []
    assert "erased" in copy.call("rollback", status=2).stderr


def test_the_refit_is_of_what_was_approved_and_not_of_what_came_since(copy, reviews):
    late = [
        review | {"id": f"{n}", "user": {"userId": f"late-{n}"}}
        for n, review in enumerate(reviews[:30])
    ]
    changed = ["model.bias.dampings=[1000]", "features.seed=3", "promote.automatic=false"]
    options = [f"--set={each}" for each in changed]
    copy.call("run", str(write_dump(copy.home / "late.json", late)), *options)
    registry = Registry(copy.settings)
    approved = registry.load(registry.champion("bias"))

    copy.call("forget", USER, *options)

    refit = registry.load(registry.champion("bias"))
    assert refit.config == approved.config
    assert set(refit.catalog.users.names) == set(approved.catalog.users.names) - {USER}
    assert copy.versions() == [(1, ("previous",)), (2, ()), (3, ("champion",))]


@pytest.fixture
def small_disk(fresh):
    folder = fresh.home / "warehouse"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", str(folder)]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk is not allowed here")
    yield folder
    subprocess.run(["umount", "--lazy", str(folder)], check=True)


def test_a_full_disk_is_named_and_loses_nothing(clean, fresh, small_disk):
    def fails(*arguments):
        before = fresh.tables()
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        message = fresh.call(*arguments, status=None).stderr
        (small_disk / "filler").unlink()
        assert "Error: A disk is full" in message
        assert fresh.tables() == before

    fails("ingest", fresh.dump)  # as delta-rs creates a table
    for table in tables.TABLES.values():
        fresh.warehouse.create(table)
    fails("ingest", fresh.dump)  # as it writes to one
    fails("ingest", fresh.dump, "--set=spark.small_mb=0")  # as Spark does
    fresh.call("ingest", fresh.dump)
    fails("forget", USER)
    assert fresh.rows(tables.REVIEWS) == clean.rows(tables.REVIEWS)


def test_without_mlflow_nothing_changes_but_serving_and_erasure_go_on(copy, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    before = copy.commits()
    with socket.socket() as nobody:  # bound, so that it is no one else's, but not listening
        nobody.bind(("127.0.0.1", 0))
        down = ("--set", f"tracking_uri=http://127.0.0.1:{nobody.getsockname()[1]}")
        for command in ("train", "promote", "score", "rollback", "tidy"):
            assert "MLflow" in copy.call(command, *down, status=None).stderr
        assert copy.commits() == before
        assert len(copy.json("recommend", sample.USER, "-k", "3", *down)) == 3
        assert "MLflow" in copy.call("forget", USER, *down, status=None).stderr

    assert files_holding(copy.root, USER, "zorblax") == []
    assert column(copy.warehouse, tables.FORGOTTEN, "is_finished") == [False]
