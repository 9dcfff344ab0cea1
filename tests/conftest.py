import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from whyrec import settings as whyrec_settings

os.environ.pop("MLFLOW_TRACKING_URI", None)  # no test may write to a developer's own server
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# Tiny data never repays the optimising compiler, generated code or a second partition.
QUICK_SPARK = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "2",
}


@pytest.fixture(scope="session")
def spark():
    """The one session that all tests share; every SparkJob joins it."""
    from whyrec.jobs.runtime.session import start

    return start(whyrec_settings.SparkSettings(conf=QUICK_SPARK))


@pytest.fixture(scope="session")
def make_job(spark, tmp_path_factory):
    """Makes a SparkJob, in a new workspace unless given one: `make_store("train.epochs=2")`."""
    from whyrec.jobs.runtime.spark_job import SparkJob

    def make(*overrides, home=None):
        home = home or tmp_path_factory.mktemp("home")
        quick = [f"spark.conf.{key}='{value}'" for key, value in QUICK_SPARK.items()]
        return SparkJob(whyrec_settings.load("test", home=home, overrides=[*quick, *overrides]))

    return make


@pytest.fixture
def job(make_job):
    return make_job()


@pytest.fixture(scope="session")
def real_data():
    """Public review data in a folder beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}")
    return folder
