import json
import os
import subprocess
import sys

import pytest

from whyrec import sample
from whyrec.jobs.runtime.jars import DELTA
from whyrec.jobs.runtime.jvm import class_archive
from whyrec.warm_up import warm_up


def test_each_java_has_an_archive_of_its_own(tmp_path, monkeypatch):
    def archive(name):
        (java := tmp_path / name / "bin/java").parent.mkdir(parents=True, exist_ok=True)
        if not java.exists():
            java.touch(0o700)
        monkeypatch.setenv("JAVA_HOME", str(tmp_path / name))
        return class_archive()

    assert archive("25") == archive("25") != archive("26")


def test_a_cache_that_cannot_be_written_is_no_error(spark, tmp_path, monkeypatch, capsys):
    (tmp_path / "whyrec").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    warm_up()
    assert "Spark will start without" in capsys.readouterr().err


@pytest.mark.slow
def test_saved_classes_are_used_and_damaged_ones_passed_over(spark, tmp_path):
    (cache := tmp_path / "it's a cache" / "whyrec").mkdir(parents=True)
    jars = DELTA.jars()[0].parent
    (cache / jars.name).symlink_to(jars)
    environment = os.environ | {"XDG_CACHE_HOME": str(cache.parent), "WHYREC_HOME": str(tmp_path)}
    environment["MLFLOW_TRACKING_URI"] = f"sqlite:///{tmp_path}/theirs.db"

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True)

    def is_shared(dataset):
        """Whether an ingest, whose output must stay JSON, took Spark's classes from the archive."""
        log = tmp_path / f"{dataset}.log"
        option = f"--set=spark.conf.spark.driver.extraJavaOptions=-Xlog:class+load:file={log}"
        dump = sample.write_dump(tmp_path / "landing", users=5)
        [report] = json.loads(
            run("whyrec", "ingest", dump, "--json", f"--dataset={dataset}", option).stdout
        )
        assert report["status"] == "ingested"
        return "org.apache.spark.SparkContext source: shared objects file" in log.read_text()

    assert "once" in run("whyrec.warm_up").stderr
    assert "once" not in run("whyrec.warm_up").stderr
    assert not (tmp_path / "theirs.db").exists()
    assert is_shared("whole")

    [archive] = cache.glob("classes-*/*.aot")
    archive.unlink()
    archive.write_bytes(b"not an archive" * 1000)
    assert not is_shared("damaged")
