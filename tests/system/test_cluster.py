"""The whole pipeline on a Spark master with two workers, with S3 and MLflow as servers."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
from click.testing import CliRunner

from tests.support import servers
from tests.support.warehouses import lasting_rows
from whyrec import sample, tables
from whyrec.cli import main
from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.runtime.cluster import reach_master
from whyrec.jobs.runtime.jars import HADOOP_AWS
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.warehouse import Warehouse

SETTINGS = """
warehouse = "s3://{bucket}/tables"
tracking_uri = "{mlflow}"
storage.endpoint = "{endpoint}"
spark.master = "{master}"
spark.python = "{python}"
spark.small_mb = 0  # the executors check and write every table; in the comparison, the driver does
[spark.conf]
"spark.driver.extraJavaOptions" = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
"spark.executor.extraJavaOptions" = "{java}"
"spark.sql.codegen.wholeStage" = "false"
"spark.sql.shuffle.partitions" = "3"
[datasets.hotels]
"""
FRACTION = re.compile(r"-?\d+(?:\.\d+(?:e-\d+)?|e-\d+)")
"""Their last digits depend on how many rows share a product of matrices."""


def fractions(text):
    return list(map(float, FRACTION.findall(text)))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """After one run. The executors' Python has no whyrec, so the package must reach them."""
    folder = tmp_path_factory.mktemp("cluster")
    home, environment = folder / "home", servers.bare_environment(folder / "hosts")
    dump = sample.write_dump(home / "landing", users=60)

    def whyrec(*arguments):
        command = [sys.executable, "-m", "whyrec", *map(str, arguments), "--json"]
        own = environment | servers.KEYS | {"WHYREC_HOME": str(home)}
        done = subprocess.run(command, env=own, cwd=home, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with ExitStack() as running:
        s3 = running.enter_context(servers.s3_server(folder / "s3"))
        places = {
            "mlflow": running.enter_context(servers.mlflow_server(folder / "mlflow", environment)),
            "master": running.enter_context(servers.spark_cluster(folder / "spark", environment)),
            "python": servers.python_without(folder / "python", "whyrec"),
        }
        HADOOP_AWS.jars()  # fetched now, since the bare environment may not reach Maven
        fixed = {"bucket": servers.BUCKET, "endpoint": s3.endpoint, "java": servers.QUICK_JAVA}
        (home / "whyrec.toml").write_text(SETTINGS.format(**places, **fixed))
        whyrec("run", dump)
        yield SimpleNamespace(folder=folder, home=home, dump=dump, s3=s3, whyrec=whyrec)


@pytest.mark.slow
def test_a_cluster_makes_the_tables_of_one_machine(cluster, spark, tmp_path, monkeypatch):
    for name, value in {**servers.KEYS, "WHYREC_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as there: other counts train slightly different weights
    result = CliRunner().invoke(main, ["run", "--dataset=hotels", str(cluster.dump)])
    torch.set_num_threads(threads)
    assert result.exit_code == 0, result.stderr

    there, here = (Warehouse.of(load(home=home)) for home in (cluster.home, tmp_path))
    assert len(set(there.read(tables.RECOMMENDATIONS)["user_id"])) == 60
    for table in {*tables.TABLES.values()} - {tables.STAGE_STATE}:  # it names runs and moments
        ours, theirs = ("\n".join(lasting_rows(each, table)) for each in (here, there))
        assert FRACTION.sub("", theirs) == FRACTION.sub("", ours), table.name
        assert fractions(theirs) == pytest.approx(fractions(ours), abs=1e-3), table.name
    assert Registry(load(home=cluster.home)).champion("grounded").number == 1
    assert not (cluster.home / "warehouse").exists()
    workers = {log.parts[-4] for log in cluster.folder.glob("spark/*/app-*/*/stderr")}
    assert workers == {"worker-0", "worker-1"}


@pytest.mark.slow
def test_no_key_is_in_a_log_or_a_table(cluster):
    logs = [*cluster.folder.glob("spark/*/log"), *cluster.folder.glob("spark/*/app-*/*/std*")]
    written = b"".join([*(log.read_bytes() for log in logs), *servers.objects(cluster.s3).values()])
    assert b"Successfully registered" in written
    assert [key for key in servers.KEYS.values() if key.encode() in written] == []


@pytest.mark.slow
def test_upkeep_and_serving_reach_the_bucket_and_nothing_phones_home(cluster):
    assert len(cluster.whyrec("recommend", sample.USER)) == 10
    cluster.whyrec("report")
    cluster.whyrec("tidy")
    user = "traveller-59"
    asked = f"SELECT rank FROM recommendations WHERE user_id = '{user}'"
    assert cluster.whyrec("sql", asked)

    assert cluster.whyrec("forget", user)["rescored"] == ["grounded"]

    assert cluster.whyrec("sql", asked) == []
    assert set((cluster.folder / "hosts").read_text().split()) == {"loopback"}


def test_a_master_that_does_not_answer_is_named_and_worth_a_retry():
    with pytest.raises(TemporaryError, match="No Spark master answers"):
        reach_master(f"spark://{servers.HOST}:{servers.free_port()}")


@pytest.mark.parametrize("address", [servers.HOST, ":x"])
def test_a_master_without_host_or_port_is_a_mistake(address):
    with pytest.raises(WhyrecError, match="expected spark://HOST:PORT"):
        reach_master(f"spark://{address}")
