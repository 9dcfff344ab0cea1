"""Starts Spark with Delta. `python -m whyrec.jobs.spark` only fetches Delta's jars."""

import logging
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyspark
from filelock import FileLock
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from whyrec.errors import WhyrecError
from whyrec.settings import SparkSettings

log = logging.getLogger(__name__)

SPARK_HOME = Path(pyspark.__file__).parent
DELTA = f"io.delta:delta-spark_4.2_2.13:{version('delta-spark')}"
LOGGING = Path(__file__).with_name("log4j2.properties")


def start(settings: SparkSettings) -> SparkSession:
    _prepare_environment()
    conf: dict[str, Any] = {
        "spark.app.name": "whyrec",
        "spark.master": settings.master,
        "spark.jars": ",".join(jar.as_uri() for jar in delta_jars()),
        "spark.driver.memory": settings.memory,
        "spark.driver.defaultJavaOptions": (
            f"-XX:+UseParallelGC -Dlog4j2.configurationFile={LOGGING.as_uri()}"
        ),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.executorEnv.OMP_NUM_THREADS": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        **(_one_machine() if settings.master.startswith("local") else {}),
        **settings.conf,
    }
    try:
        return SparkSession.builder.config(map=conf).getOrCreate()
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise WhyrecError(
            f"Spark did not start: {cause}\nCheck the `spark` settings, and that Java is 17 or 21."
        ) from None


def delta_jars() -> list[Path]:
    """Delta's jars, fetched once: resolving them at each start is slow and needs the network."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whyrec"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / DELTA.replace(":", "-")
    with FileLock(cache / "jars.lock"):
        if not folder.exists():
            _fetch_jars(folder)
    return sorted(folder.glob("*.jar"))


def _fetch_jars(folder: Path) -> None:
    log.info("Fetching %s, once", DELTA)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        script, fetched = Path(scratch, "nothing.py"), Path(scratch, "jars")
        script.touch()
        options = ["--packages", DELTA, "--conf", f"spark.jars.ivy={scratch}"]
        submit = [f"{SPARK_HOME}/bin/spark-submit", *options, str(script)]
        if (done := subprocess.run(submit, capture_output=True, text=True)).returncode:
            raise WhyrecError(f"Could not fetch {DELTA}:\n{done.stderr[-2000:]}")
        bundled = {_artifact(jar.name) for jar in SPARK_HOME.glob("jars/*.jar")}
        for jar in list(fetched.iterdir()):
            if _artifact(jar.name.partition("_")[2]) in bundled:
                jar.unlink()
        fetched.rename(folder)


def _artifact(file_name: str) -> str:
    return file_name.rpartition("-")[0]


def _one_machine() -> dict[str, str]:
    """Loopback only, and partition counts for a few cores rather than for a cluster."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.databricks.delta.snapshotPartitions": "1",
    }


def _prepare_environment() -> None:
    os.environ["SPARK_HOME"] = str(SPARK_HOME)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if (own_java := Path(sys.prefix, "java/lib/jvm")).exists():  # put there by `make`
        os.environ["JAVA_HOME"] = str(own_java)
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise WhyrecError("Spark needs Java 17 or 21: sudo apt-get install openjdk-17-jre-headless")


if __name__ == "__main__":
    _prepare_environment()
    delta_jars()
