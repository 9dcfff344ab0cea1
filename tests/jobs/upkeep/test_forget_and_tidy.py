"""`forget` and `tidy` on small tables, with real Delta and MLflow but no JVM."""

import json
import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tests.support import servers
from tests.support.warehouses import column, files_holding, put, seal
from whyrec import tables
from whyrec.cli import main
from whyrec.errors import WhyrecError
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.text.sentences import tokens
from whyrec.jobs.upkeep.files import TableFiles
from whyrec.jobs.upkeep.forget import forget
from whyrec.jobs.upkeep.scrub import WITHDRAWN
from whyrec.jobs.upkeep.tidy import tidy
from whyrec.settings import load
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import Snapshot, snapshot_name

USER, SNAPSHOT = "Zed O'Quill", "2020-01-01-abc"
HERS, HIS = "The zorblax pool was nice.", "The pool was nice."
COMMON, LONG_GONE = "Nice was the pool.", "A quuxy bar, once."
SECRETS = (USER, "zorblax", "quuxy", COMMON, "secret-")


@pytest.fixture(scope="module")
def mlflow_store(tmp_path_factory):
    """One for all the tests, which each have a dataset of their own: it takes long to create."""
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db", count()


@pytest.fixture
def job(tmp_path, mlflow_store):
    uri, numbers = mlflow_store
    (tmp_path / "whyrec.toml").write_text(f'tracking_uri = "{uri}"\n[datasets.d{next(numbers)}]')
    return SparkJob(load(home=tmp_path))


def register(settings, snapshot, users=()):
    registry, folder = Registry(settings), settings.home / "version/data/model"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"user_id": pa.array(users, pa.string())}), folder / "reviews.parquet")
    run = registry.client.create_run(registry.experiment).info
    registry.client.log_artifact(run.run_id, settings.home / "version")
    registry.client.log_dict(run.run_id, {"data": users}, "samples.json")
    shutil.rmtree(settings.home / "version")
    logged = SimpleNamespace(
        model_uri=f"{run.artifact_uri}/version", run_id=run.run_id, model_id=None
    )
    return registry.register("bias", logged, snapshot)


def quote(review, sentence, feature="pool"):
    said = {"review_id": review, "feature": feature, "polarity": 1, "sentence": sentence}
    return said | {"reviewed_on": None}


@pytest.fixture
def crowded(job):
    """The user in every place where a warehouse can hold one."""
    warehouse, labels = job.warehouse, {"snapshot": SNAPSHOT}
    reviews = [("secret-1", USER, HERS), ("secret-2", USER, COMMON), ("r3", "bob", HIS)]
    rows = [{"review_id": r, "user_id": u, "text": t, "source_file": "a"} for r, u, t in reviews]
    put(warehouse, tables.REVIEWS, rows[1] | {"source_file": "removed"})
    warehouse.overwrite(tables.REVIEWS, tables.REVIEWS.schema.empty_table())
    put(warehouse, tables.REVIEWS, rows[0], rows[2])
    put(warehouse, tables.REVIEW_FORMS, rows[0], rows[0] | {"user_id": None}, rows[2])
    put(
        warehouse,
        tables.REJECTS,
        {"source_file": "a", "record": HERS, "user_id": USER},
        {"source_file": "broken", "record": f'{{"user": "{USER}", "text": "{HERS}'},
        {"source_file": "a", "record": '{"user": "Zed", '},
    )
    put(warehouse, tables.FILES, {"path": "a", "rejected": 2}, {"path": "z", "status": "refused"})
    put(
        warehouse, tables.DOCUMENTS, *({"review_id": r, "tokens": tokens(t)} for r, _, t in reviews)
    )
    quotes = [quote("secret-1", HERS, "zorblax"), quote("secret-2", COMMON), quote("r3", HIS)]
    put(warehouse, tables.MENTIONS, *quotes)
    words = ("pool", "zorblax", "zorblax pool", "quuxy")
    put(warehouse, tables.VOCABULARY, *(labels | {"token": word} for word in words))
    weights = [("solo", "zorblax"), ("solo", "pool"), ("family", "pool")]
    entries = ({"category": "with", "context": c, "feature": f} for c, f in weights)
    put(warehouse, tables.FEATURE_WEIGHTS, *(labels | entry for entry in entries))
    claims = [{"feature": f, "polarity": 1} for f in ("zorblax", "pool")]
    claims += [claims[1] | {"opinions": ["quuxy"]}, claims[1] | {"counted": ["zorblax pool"]}]
    profile = {"claims": claims, "terms": [{"term": "zorblax"}]}
    profile |= {"evidence": quotes, "term_evidence": quotes}
    put(warehouse, tables.SNAPSHOT_PROFILES, labels | profile)
    put(warehouse, tables.ITEM_PROFILES, profile)
    put(warehouse, tables.SIMILAR_ITEMS, {"evidence": quotes})
    put(warehouse, tables.ITEM_CHANGES, {"feature": "zorblax"}, {"feature": "pool"})
    common = {"split": "train", "praised": ["pool"]}
    seal(
        warehouse,
        SNAPSHOT,
        common | rows[0] | {"context": [("with", "solo")], "reference": HERS},
        common | rows[2] | {"context": [("with", "family")]},
    )
    predictions = [
        rows[0] | {"model": "bias"},
        *({"model": "lexrank", "explanation": text} for text in (HERS, COMMON, LONG_GONE, HIS)),
        *({"model": "caml", "explanation": text} for text in ("a quuxy pool", "a pool")),
        {"model": "caesar", "features": ["zorblax", "pool"], "explanation": "For the zorblax."},
    ]
    others = labels | {"run_id": "run", "user_id": "bob"}
    put(warehouse, tables.PREDICTIONS, *(others | row for row in predictions))
    lists = [
        {"user_id": USER},
        {"rank": 1, "explanation": f"“{COMMON}” 3 of 3.", "evidence": quotes[1:]},
        {"rank": 2, "explanation": f"“{LONG_GONE}” 3 of 3."},
        {"rank": 3, "explanation": "3 of 3 praise the zorblax.", "evidence": quotes[:1]},
        {"rank": 4, "explanation": f"“{HIS}” 3 of 3.", "evidence": quotes[1:]},
        {"rank": 5, "explanation": '3 of 3 complain about the pool ("pool", "so quuxy").'},
    ]
    put(warehouse, tables.RECOMMENDATIONS, *({"model": "m", "user_id": "bob"} | r for r in lists))

    folder = Path(warehouse.location(tables.MENTIONS))
    (written,) = folder.glob("*.parquet")
    shutil.copy(written, folder / "never-committed.parquet")
    for name in ("half.parquet#1", ".half.parquet.crc", "_temporary/0/half"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(HERS)
    Path(warehouse.location(tables.REVIEWS), "half.parquet").write_text(f"PAR1{HERS}")
    for table in filter(warehouse.exists, tables.TABLES.values()):
        warehouse.open(table).create_checkpoint()
    return job


def assert_erased(warehouse):
    assert files_holding(Path(warehouse.root), *SECRETS) == []
    for table in (tables.REVIEWS, tables.REVIEW_FORMS, tables.DOCUMENTS, tables.MENTIONS):
        assert column(warehouse, table, "review_id") == ["r3"]
    assert column(warehouse, tables.EXAMPLES, "user_id") == ["bob"]
    assert column(warehouse, tables.REJECTS, "source_file") == ["a"]
    assert column(warehouse, tables.FILES, "rejected", path=["a"]) == [1]
    assert column(warehouse, tables.VOCABULARY, "token") == ["pool"]
    assert column(warehouse, tables.FEATURE_WEIGHTS, "context") == ["family"]
    assert column(warehouse, tables.ITEM_PROFILES, "evidence") == [[quote("r3", HIS)]]
    assert column(warehouse, tables.SIMILAR_ITEMS, "evidence") == [[quote("r3", HIS)]]
    assert column(warehouse, tables.ITEM_CHANGES, "feature") == ["pool"]
    assert column(warehouse, tables.PREDICTIONS, "explanation") == [*[None] * 5, HIS, "a pool"]
    assert column(warehouse, tables.PREDICTIONS, "features") == [*[None] * 6, ["pool"]]
    served = column(warehouse, tables.RECOMMENDATIONS, "explanation")
    assert served == [*[WITHDRAWN] * 4, f"“{HIS}” 3 of 3."]
    assert column(warehouse, tables.FORGOTTEN, "is_finished") == [True]
    assert list(Snapshot.all(warehouse)) == []


def test_a_forgotten_user_is_in_no_file_and_what_remains_elsewhere_is_listed(crowded):
    settings, warehouse = crowded.settings, crowded.warehouse
    (snapshot,) = Snapshot.all(warehouse)
    free, trained = (register(settings, snapshot, users) for users in (["bob"], ["bob", USER]))
    checkpoint = settings.home / "checkpoints" / settings.dataset / "bias"
    checkpoint.mkdir(parents=True)
    report = settings.home / "reports" / f"{settings.dataset}.html"
    report.parent.mkdir()
    report.touch()
    assert len({path.parts[0] for path in files_holding(Path(warehouse.root), *SECRETS)}) == 14

    def call(*options):
        environment = {"WHYREC_HOME": str(settings.home)}
        return CliRunner().invoke(
            main, ["forget", *options], env=environment, catch_exceptions=False
        )

    erasure = json.loads(call(USER, "--json").stdout)

    assert_erased(warehouse)
    assert (erasure["rows"]["reviews"], erasure["rows"]["mentions"]) == (1, 2)
    assert (erasure["dumps"], erasure["unsearched_files"]) == (["a", "broken", "removed"], ["z"])
    assert erasure["unregistered_models"] == []
    assert [version.is_erased for version in Registry(settings).versions()] == [False, True]
    samples = [
        mlflow.artifacts.load_dict(f"runs:/{v.run_id}/samples.json") for v in (free, trained)
    ]
    assert [each["data"] for each in samples] == [["bob"], []]
    assert (checkpoint.exists(), erasure["reports"]) == (False, [str(report)])

    before = list(map(warehouse.version, tables.TABLES.values()))
    assert "\n  bias version 2\n" in call(USER).stdout
    assert list(map(warehouse.version, tables.TABLES.values())) == before


@pytest.mark.slow
def test_an_erasure_that_is_cut_short_at_every_commit_still_ends(crowded, monkeypatch):
    commit = TableFiles.commit

    def crash(*arguments):
        commit(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(TableFiles, "commit", crash)
    for crashes in range(20):  # noqa: B007
        try:
            forget(crowded, USER)
            break
        except KeyboardInterrupt:
            assert column(crowded.warehouse, tables.FORGOTTEN, "is_finished") == [False]
    assert crashes == 15
    assert_erased(crowded.warehouse)


@pytest.mark.slow
def test_a_warehouse_in_s3_is_erased_and_tidied_alike(crowded, tmp_path, monkeypatch):
    for name, value in {**servers.KEYS, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)
    root = Path(crowded.warehouse.root)
    with servers.s3_server(tmp_path) as s3:
        client = servers.client(s3)
        for path in filter(Path.is_file, root.rglob("*")):
            client.upload_file(path, servers.BUCKET, str(path.relative_to(root.parent)))
        place = [f"warehouse=s3://{servers.BUCKET}", f"storage.endpoint={s3.endpoint}"]
        job = SparkJob(load(home=tmp_path, overrides=[*place, "tidy.vacuum_hours=0"]))
        forget(job, USER)
        assert tidy(job.settings)["snapshots dropped"] == 0
        shutil.rmtree(root)
        for key, content in servers.objects(s3).items():
            (root.parent / key).parent.mkdir(parents=True, exist_ok=True)
            (root.parent / key).write_bytes(content)
    assert_erased(crowded.warehouse)


def test_an_unknown_id_changes_nothing_unless_it_is_meant(job):
    put(job.warehouse, tables.REVIEWS, {"user_id": USER})
    with pytest.raises(WhyrecError, match="holds nothing of a user 'Zed', so nothing was erased"):
        forget(job, "Zed")
    assert not job.warehouse.exists(tables.FORGOTTEN)

    assert forget(job, "Zed", anyway=True).rows == {}
    assert column(job.warehouse, tables.FORGOTTEN, "is_finished") == [True]


@pytest.mark.parametrize("stage", ["features", "train-0a1b"])
def test_an_erasure_waits_for_a_stage_at_work(job, stage, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("whyrec"), "propagate", True)
    caplog.set_level(logging.INFO, "whyrec")
    put(job.warehouse, tables.REVIEWS, {"user_id": USER})
    with ThreadPoolExecutor() as pool:
        with lock(job.settings, stage):
            erasure = pool.submit(forget, job, USER)
            while f"Waiting for {stage}" not in caplog.text:
                assert not wait([erasure], 0.05).done
            assert column(job.warehouse, tables.REVIEWS, "user_id") == [USER]
        assert erasure.result().rows == {"reviews": 1}


def test_tidy_keeps_what_is_fresh_newest_or_aliased_and_frees_the_rest(job):
    settings, warehouse = job.settings, job.warehouse
    old, aliased, newest = (snapshot_name(settings, date(2020, 1, day)) for day in (1, 2, 3))
    for name in (old, aliased, newest):
        put(warehouse, tables.REVIEWS, {"review_id": name, "text": "Secret"})
        put(warehouse, tables.VOCABULARY, {"snapshot": name, "token": f"word of {name}"})
        seal(warehouse, name, {"review_id": f"example of {name}"})
        if name == aliased:
            version = register(settings, Snapshot.pinned(warehouse, name))
    Registry(settings).client.set_registered_model_alias(f"{settings.dataset}-bias", "mine", "1")
    for name, run in ((old, "a"), (aliased, version.run_id), (newest, "c")):
        put(warehouse, tables.PREDICTIONS, {"run_id": run, "snapshot": name, "model": "bias"})
    put(warehouse, tables.VOCABULARY, {"snapshot": "2019-01-01-half", "token": "unfinished"})
    stray, young = (
        Path(warehouse.location(tables.REVIEWS), n) for n in ("a.parquet#1", "b.parquet")
    )
    for path in (stray, young):
        path.write_text("half a file")
    os.utime(stray, (0, 0))
    others = [stray.parent / each for each in ("_symlink_format_manifest/manifest", "_x/c.parquet")]
    for path in (*others, readme := stray.with_name("README.md")):
        path.parent.mkdir(exist_ok=True)
        path.write_text("another tool's")
        os.utime(path, (0, 0))

    fresh = tidy(settings)
    assert list(fresh.values())[:4] == [0, 0, 3, 1]
    assert (stray.exists(), young.exists()) == (False, True)
    assert len(warehouse.read(tables.REVIEWS, version=1)) == 1

    at_once = load(home=settings.home, overrides=["tidy.keep_days=0", "tidy.vacuum_hours=0"])
    assert list(tidy(at_once).values())[:3] == [2, 1, 0]
    assert [snapshot.name for snapshot in Snapshot.all(warehouse)] == [newest, aliased]
    assert column(warehouse, tables.PREDICTIONS, "snapshot") == [aliased, newest]
    assert all(path.exists() for path in (*others, readme))
    root = Path(warehouse.root)
    assert files_holding(root, f"word of {old}", f"example of {old}", "unfinished") == []
    assert files_holding(root / "reviews/_delta_log", "Secret") == []

    def pinned(table, **among):
        return len(warehouse.read(table, version=version.snapshot.versions[table.name], **among))

    assert (pinned(tables.REVIEWS), pinned(tables.EXAMPLES, snapshot=[aliased])) == (2, 1)
    before = list(map(warehouse.version, tables.TABLES.values()))
    assert set(tidy(at_once).values()) == {0}
    assert list(map(warehouse.version, tables.TABLES.values())) == before
