"""Starts Spark with Delta."""

import os
import sys
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from whyrec.errors import WhyrecError
from whyrec.jobs.runtime import cluster, jvm
from whyrec.jobs.runtime.jars import DELTA, HADOOP_AWS, SPARK_HOME
from whyrec.settings import SparkSettings
from whyrec.storage.s3 import S3

LISTS = ("spark.jars", "spark.archives")


def start(settings: SparkSettings, s3: S3 | None = None) -> SparkSession:
    prepare_environment(settings.python)
    credentials = s3.credentials() if s3 else {}
    is_local = settings.master.startswith("local")
    conf = _common(settings) | (_one_machine() if is_local else _cluster(settings.master))
    conf["spark.jars"] = ",".join(jar.as_uri() for jar in required_jars(with_s3=bool(s3)))
    session = _session(_overridden(conf | (s3.spark_conf() if s3 else {}), settings.conf))
    # This goes with each Python task, where Spark's properties would show on a command line.
    session.sparkContext.environment.update(credentials)
    if not is_local:
        cluster.await_executors(session.sparkContext, settings.wait_seconds)
    return session


def prepare_environment(python: str | None = None) -> None:
    os.environ["SPARK_HOME"] = str(SPARK_HOME)
    os.environ["PYSPARK_PYTHON"] = python or os.environ.get("PYSPARK_PYTHON", sys.executable)
    if (own_java := Path(sys.prefix, "java/lib/jvm")).exists():  # put there by `make`
        os.environ["JAVA_HOME"] = str(own_java)
    jvm.java()


def _session(conf: dict[str, Any]) -> SparkSession:
    try:
        with jvm.through_wrapper():
            return SparkSession.builder.config(map=conf).getOrCreate()
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise WhyrecError(
            f"Spark did not start: {cause}\nCheck the `spark` settings, and that Java is 25."
        ) from None


def _common(settings: SparkSettings) -> dict[str, str]:
    return {
        "spark.app.name": "whyrec",
        "spark.master": settings.master,
        "spark.driver.memory": settings.memory,
        "spark.driver.defaultJavaOptions": jvm.options(),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.executorEnv.OMP_NUM_THREADS": "1",
        # Or a worker would hand its memory back to the system after every batch.
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 << 20),
        # To note the line of Python behind each expression makes it five times as slow to build.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        # Spark writes out each plan again after every stage, for a UI that is off.
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.maxPlanStringLength": "100",
        "spark.sql.icu.caseMappings.enabled": "false",  # its tables take seconds to build
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # A table's log lists thousands of files at most, which does not repay Delta's 50 tasks.
        "spark.databricks.delta.snapshotPartitions": "1",
    }


def _one_machine() -> dict[str, str]:
    return _loopback() | {
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.python.daemon.module": "whyrec.jobs.runtime.daemon",
    }


def _cluster(master: str) -> dict[str, str]:
    is_here = cluster.reach_master(master)
    return (_loopback() if is_here else {}) | {
        "spark.archives": cluster.package_archive(),
        "spark.executor.defaultJavaOptions": jvm.ENGLISH,
    }


def _loopback() -> dict[str, str]:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    return {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


def required_jars(with_s3: bool) -> list[Path]:
    return DELTA.jars() + (HADOOP_AWS.jars() if with_s3 else [])


def _overridden(own: dict[str, str], given: dict[str, Any]) -> dict[str, Any]:
    """The user's properties win, but their jars and archives join whyrec's."""
    joined = {key: f"{own[key]},{given[key]}" for key in LISTS if key in own and key in given}
    return own | given | joined
