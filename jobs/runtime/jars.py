"""The jars that Spark lacks, fetched once: resolving them at each start is slow and needs Maven."""

import logging
import os
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pyspark
from filelock import FileLock

from whyrec.errors import TemporaryError

log = logging.getLogger(__name__)

SPARK_HOME = Path(pyspark.__file__).parent


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whyrec"


@dataclass(frozen=True)
class Library:
    """A Maven coordinate, with changes to what it depends on."""

    coordinate: str
    adding: tuple[str, ...] = ()
    leaving: tuple[str, ...] = ()

    def jars(self) -> list[Path]:
        folder = cache() / self.coordinate.replace(":", "-")
        if not folder.exists():  # a full cache may be read-only
            cache().mkdir(parents=True, exist_ok=True)
            with FileLock(cache() / "jars.lock"):
                if not folder.exists():
                    self._fetch(folder)
        return sorted(folder.glob("*.jar"))

    def _fetch(self, folder: Path) -> None:
        log.info("Fetching %s, once", self.coordinate)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            script, fetched = Path(scratch, "nothing.py"), Path(scratch, "jars")
            script.touch()
            submit = [
                f"{SPARK_HOME}/bin/spark-submit",
                *("--packages", ",".join([self.coordinate, *self.adding])),
                *("--exclude-packages", ",".join(self.leaving)),
                *("--conf", f"spark.jars.ivy={scratch}", str(script)),
            ]
            if (done := subprocess.run(submit, capture_output=True, text=True)).returncode:
                raise TemporaryError(f"Could not fetch {self.coordinate}:\n{done.stderr[-2000:]}")
            _drop_bundled(fetched)
            fetched.rename(folder)


_SDK = "software.amazon.awssdk"
_SDK_MODULES = ("apache-client", "kms", "netty-nio-client", "s3-transfer-manager", "sts")


def _bundled_version(artifact: str) -> str:
    (jar,) = SPARK_HOME.glob(f"jars/{artifact}-[0-9]*.jar")
    return jar.stem.removeprefix(f"{artifact}-")


def _series(release: str) -> str:
    return ".".join(release.split(".")[:2])


_BUILD = f"{_series(version('pyspark'))}_{_series(_bundled_version('scala-library'))}"
DELTA = Library(f"io.delta:delta-spark_{_BUILD}:{version('delta-spark')}")
# It asks for a bundle of the SDK for all of AWS.
HADOOP_AWS = Library(
    f"org.apache.hadoop:hadoop-aws:{_bundled_version('hadoop-client-api')}",
    adding=tuple(f"{_SDK}:{module}:2.59.7" for module in _SDK_MODULES),
    leaving=(f"{_SDK}:bundle",),
)


def _drop_bundled(folder: Path) -> None:
    bundled = {_artifact(jar.name) for jar in SPARK_HOME.glob("jars/*.jar")}
    for jar in list(folder.iterdir()):
        if _artifact(jar.name.partition("_")[2]) in bundled:
            jar.unlink()


def _artifact(file_name: str) -> str:
    return file_name.rpartition("-")[0]
