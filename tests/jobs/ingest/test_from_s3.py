"""Dumps in S3, against a server on loopback."""

import gzip
import io
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import servers
from tests.support.dumps import TODAY, lines, parse, yelp, zipped
from tests.support.warehouses import put
from whyrec.dates import cutoff, today
from whyrec.errors import WhyrecError
from whyrec.jobs.ingest.parsing import inputs, objects
from whyrec.jobs.ingest.parsing.forgotten import Forgotten
from whyrec.jobs.ingest.parsing.pieces import Parser
from whyrec.jobs.ingest.parsing.summary import Summary
from whyrec.jobs.ingest.stage import ingest, remove
from whyrec.jobs.upkeep.feeds import quiet_feeds, refused_files
from whyrec.settings import load
from whyrec.storage.s3 import S3
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FILES, REVIEWS

RECORDS = list(map(yelp, range(30)))
DUMP = lines(*RECORDS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with servers.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


class Landing:
    """A prefix of the test's own."""

    def __init__(self, server, home):
        self.prefix, self.client = home.name, servers.client(server)
        self.address = f"s3://{servers.BUCKET}/{self.prefix}"
        self.endpoint = f"storage.endpoint={server.endpoint}"
        self.settings = load("test", home=home, overrides=[self.endpoint])
        self.s3 = S3.holding([self.address], self.settings)

    def put(self, name, content=DUMP):
        self.client.put_object(Bucket=servers.BUCKET, Key=f"{self.prefix}/{name}", Body=content)
        return f"{self.address}/{name}"

    def delete(self, name):
        self.client.delete_object(Bucket=servers.BUCKET, Key=f"{self.prefix}/{name}")

    def find(self, suffix):
        found = inputs.find([self.address + suffix], self.s3)
        return [file.path.removeprefix(f"{self.address}/") for file in found]


@pytest.fixture
def landing(server, tmp_path, monkeypatch):
    for name, value in {**servers.KEYS, "AWS_EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)
    return Landing(server, tmp_path)


def test_an_address_is_an_object_a_prefix_or_a_glob(landing):
    odd = "in/é [1]+%20#?.json"
    dumps = ["in-old/c.json", "in/2024/b.csv", "in/a.json", odd]
    for name in [*dumps, "in/.hidden/d", "in/e.part", "in/t/_delta_log/0.json", "in/t/0.parquet"]:
        landing.put(name)
    landing.put("in/", "")

    assert landing.find("") == dumps
    assert landing.find("/in") == landing.find("/in/") == dumps[1:]
    assert landing.find(f"/{odd}") == [odd]
    assert landing.find("/in/*.json") == dumps[2:]
    assert landing.find("/**/*.csv") == landing.find("/in/20*") == ["in/2024/b.csv"]
    assert landing.find("/none/") == landing.find("/in/*.tar") == []
    (named,) = inputs.find([f"{landing.address}/in/a.json".replace("s3:", "s3a:")], landing.s3)
    (listed,) = inputs.find([f"{landing.address}/in/a*"], landing.s3)
    assert (named.path, named.fingerprint) == (listed.path, listed.fingerprint)
    assert (named.is_named, listed.is_named) == (True, False)


def test_a_wrong_address_is_named(landing, monkeypatch):
    with pytest.raises(WhyrecError, match=r"No such object or prefix: s3://.*/typo"):
        landing.find("/typo")
    with pytest.raises(WhyrecError, match=r"s3://typo/in/.*no such bucket"):
        inputs.find(["s3://typo/in/"], landing.s3)
    landing.put("odd//a.json")
    with pytest.raises(WhyrecError, match='a key there has "//"'):
        landing.find("/odd")
    with pytest.raises(WhyrecError, match="Addresses are logged"):
        S3.holding(["s3://me:hush@reviews/a"], landing.settings)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(WhyrecError, match="needs AWS_ACCESS_KEY_ID"):
        landing.find("/")


def test_every_kind_of_file_is_read_in_ranges(landing, monkeypatch):
    monkeypatch.setattr(objects, "RANGE_BYTES", 1000)
    monkeypatch.setattr(inputs, "MIN_TASK_BYTES", 1)
    pq.write_table(pa.Table.from_pylist(RECORDS), parquet := io.BytesIO())
    for content in (DUMP, gzip.compress(DUMP.encode()), zipped({"a": DUMP}), parquet.getvalue()):
        found = parse(landing.put("dump", content), s3=landing.s3, cores=3)
        assert [review["review_id"] for review in found.reviews] == [f"r{n}" for n in range(30)]
    cut = parse(landing.put("dump", zipped({"a": DUMP})[:10]), s3=landing.s3)
    assert ("cut short" in cut.refusal, cut.summary.may_pass) == (True, False)


def test_an_object_that_cannot_be_fetched_is_tried_again(landing):
    ((piece,),) = inputs.plan(inputs.find([landing.put("a.json")], landing.s3), 1, "utf-8")
    landing.delete("a.json")
    (batch,) = Parser(piece, landing.settings.ingest, TODAY, Forgotten(frozenset()))
    summary = Summary()
    summary.add(batch["record"][0].as_py())
    assert ("it is not there" in summary.refusals[0], summary.may_pass) == (True, True)


def test_status_watches_a_landing_prefix(landing):
    warehouse, bad = Warehouse.of(landing.settings), landing.put("bad.csv")
    put(warehouse, FILES, {"path": bad, "status": "refused", "note": "why"})
    assert refused_files(warehouse, landing.settings) == [{"path": bad, "note": "why"}]
    landing.delete("bad.csv")
    down = f"storage.endpoint=http://{servers.HOST}:{servers.free_port()}"
    assert refused_files(warehouse, load("test", home=landing.settings.home, overrides=[down]))
    assert refused_files(warehouse, landing.settings) == []

    days = [today() - timedelta(ago) for ago in (4, 5, 6)]
    arrivals = ({"source_file": f"{landing.address}/{d}", "ingested_at": cutoff(d)} for d in days)
    put(warehouse, REVIEWS, *arrivals)
    for given in ((), (landing.address,)):
        (quiet,) = quiet_feeds(warehouse, landing.settings.model_copy(update={"inputs": given}))
        assert (quiet["input"], quiet["quiet_days"]) == (landing.address, 4)


def test_a_landing_prefix_over_several_nights(make_job, landing, server):
    def sources():
        return set(job.warehouse.read(REVIEWS)["source_file"].to_pylist())

    def statuses():
        return [report.status for report in ingest(job, [landing.address])]

    job = make_job(landing.endpoint)
    first, second = landing.put("a.json"), landing.put("b c.json", lines(yelp(50)))
    assert [report.added for report in ingest(job, [landing.address])] == [30, 1]
    assert sources() == set(job.warehouse.read(FILES)["path"].to_pylist()) == {first, second}

    earlier = len(server.requests())
    assert statuses() == ["unchanged", "unchanged"]
    assert all("list-type" in each["QUERY_STRING"] for each in server.requests()[earlier:])

    assert [report.path for report in remove(job, [second])] == [second]
    assert statuses() == ["unchanged", "unchanged"]
    assert sources() == {first}
    landing.put("b c.json", lines(yelp(50), yelp(51)))
    assert statuses() == ["unchanged", "ingested"]
    assert len(job.warehouse.read(REVIEWS)) == 32
    assert len(remove(job, [landing.address])) == 2
    assert (sources(), len(job.warehouse.read(FILES))) == (set(), 0)
