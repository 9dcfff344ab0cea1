"""A warehouse in S3 through delta-rs, against a server on loopback."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tests.support import servers
from whyrec.errors import TemporaryError, WhyrecError
from whyrec.settings import load
from whyrec.storage.s3 import _explain
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import REJECTS


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with servers.s3_server(tmp_path_factory.mktemp("s3")) as s3:
        yield s3


@pytest.fixture
def make_warehouse(s3, tmp_path, monkeypatch):
    for name, value in {**servers.KEYS, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)

    def make(*overrides):
        place = [f"warehouse=s3://{servers.BUCKET}/tables", f"storage.endpoint={s3.endpoint}"]
        return Warehouse.of(load(tmp_path.name, home=tmp_path, overrides=[*place, *overrides]))

    return make


def rejects(*files):
    rows = [dict.fromkeys(REJECTS.schema.names, file) for file in files]
    return pa.Table.from_pylist(rows, REJECTS.schema)


def files(warehouse):
    return sorted(warehouse.read(REJECTS)["source_file"].to_pylist())


def test_a_table_is_written_and_read_and_no_key_travels_with_it(make_warehouse):
    warehouse = make_warehouse()
    warehouse.append(REJECTS, rejects("a", "it's", "it's"))
    warehouse.overwrite(REJECTS, rejects("it's"), source_file="it's")

    assert files(pickle.loads(pickle.dumps(warehouse))) == ["a", "it's"]
    shown = f"{warehouse!r} {pickle.dumps(warehouse)} {warehouse.s3.spark_conf()}"
    assert not [key for key in servers.KEYS.values() if key in shown]


def test_a_commit_of_a_version_that_is_taken_loses_nothing(make_warehouse, s3):
    warehouse = make_warehouse()
    warehouse.create(REJECTS)
    stale = warehouse.open(REJECTS)
    warehouse.append(REJECTS, rejects("first"))
    write_deltalake(stale, rejects("second"), mode="append")

    assert files(warehouse) == ["first", "second"]
    puts = [request for request in s3.requests() if request["REQUEST_METHOD"] == "PUT"]
    commits = [put for put in puts if put["PATH_INFO"].endswith(".json")]
    assert {commit.get("HTTP_IF_NONE_MATCH") for commit in commits} == {"*"}


@pytest.mark.parametrize("write", [Warehouse.append, Warehouse.overwrite])
def test_a_write_waits_for_the_turn_that_spark_holds(make_warehouse, write):
    warehouse = make_warehouse()
    with ThreadPoolExecutor(1) as thread, warehouse.writing(REJECTS):
        written = thread.submit(write, warehouse, REJECTS, rejects("late"))
        with pytest.raises(TimeoutError):
            written.result(1)
        assert files(warehouse) == []
    assert files(warehouse) == ["late"]


def test_missing_keys_are_named_before_any_request(make_warehouse, s3, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    earlier = len(s3.requests())
    warehouse = make_warehouse()  # as when Airflow parses the DAGs

    with pytest.raises(WhyrecError, match="needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"):
        _ = warehouse.storage_options
    assert len(s3.requests()) == earlier


def test_a_missing_bucket_is_not_taken_for_an_empty_warehouse(make_warehouse):
    with pytest.raises(WhyrecError, match=r"s3://typo/.*no such bucket"):
        make_warehouse("warehouse=s3://typo").exists(REJECTS)


def test_an_endpoint_that_is_down_is_named(make_warehouse):
    endpoint = f"http://{servers.HOST}:{servers.free_port()}"
    with pytest.raises(TemporaryError, match=f"at {endpoint}: there was no usable answer"):
        make_warehouse(f"storage.endpoint={endpoint}").exists(REJECTS)


def test_a_refusal_does_not_quote_the_key():
    answer = "status code: 403 <Code>InvalidAccessKeyId</Code><AWSAccessKeyId>KEY</AWSAccessKeyId>"
    assert _explain(answer).startswith("access was refused (InvalidAccessKeyId).")
    assert "KEY" not in _explain(answer)


@pytest.mark.parametrize(
    "setting", ["warehouse=s3://me:hush/1@reviews", "storage.endpoint=http://me:hush@127.0.0.1"]
)
def test_keys_in_an_address_are_refused_unshown(make_warehouse, setting):
    with pytest.raises(WhyrecError, match="Addresses are logged") as refusal:
        make_warehouse(setting)
    assert "hush" not in str(refusal.value)


def test_the_environment_gives_what_the_settings_leave_out(s3, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{s3.endpoint}/")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    found = Warehouse.of(load("a", home=tmp_path, overrides=["warehouse=s3://b"])).s3
    assert (found.endpoint, found.region) == (s3.endpoint, "eu-west-1")


def test_the_only_dataset_is_looked_for_in_the_warehouse_that_is_set(tmp_path):
    for folder in ("warehouse/old", "elsewhere/hotels"):
        (tmp_path / folder).mkdir(parents=True)

    assert load(home=tmp_path, overrides=["warehouse=elsewhere"]).dataset == "hotels"
    with pytest.raises(WhyrecError, match="name the dataset"):
        load(home=tmp_path, overrides=["warehouse=s3://reviews"])
