"""What a Spark cluster needs and one machine does not: the package, and a look before any work."""

import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from zipfile import ZipFile

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.runtime.package import package_files

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5
WORKERS_IMPORT = ("deltalake", "msgspec", "numpy", "pyarrow", "pydantic", "safetensors", "torch")


def package_archive() -> str:
    """For `spark.archives`, which unpacks it on the workers' path: data files open by path."""
    return f"{Path(_packed().name, 'whyrec.zip').as_uri()}#whyrec"


@cache
def _packed() -> TemporaryDirectory[str]:
    """The folder stays until exit, as an executor may join at any time."""
    folder = TemporaryDirectory(prefix="whyrec-")
    with ZipFile(Path(folder.name, "whyrec.zip"), "w", strict_timestamps=False) as archive:
        for name, file in package_files().items():
            archive.write(file, name)
    return folder


def reach_master(master: str) -> bool:
    """Whether it is on loopback. Spark would try a standalone master that is down for a minute."""
    if not master.startswith("spark://"):
        return False
    for address in map(_address, master.removeprefix("spark://").split(",")):
        with suppress(OSError), socket.create_connection(address, CONNECT_SECONDS) as link:
            return ip_address(link.getpeername()[0]).is_loopback
    raise TemporaryError(f"No Spark master answers at {master}.")


def _address(master: str) -> tuple[str, int]:
    with suppress(ValueError):
        if (url := urlsplit(f"//{master}")).hostname and url.port:
            return url.hostname, url.port
    raise WhyrecError(f"Setting spark.master: expected spark://HOST:PORT, not {master!r}.")


def await_executors(context: SparkContext, seconds: float) -> None:
    """Run one task. Spark would wait for ever, and stages count the cores that have joined."""

    def missing(_: int) -> list[str]:
        return [name for name in ("whyrec", *WORKERS_IMPORT) if not find_spec(name)]

    log.info("Waiting for the executors of %s", context.master)
    with ThreadPoolExecutor(1) as thread:
        task = thread.submit(context.parallelize([0], 1).map(missing).collect)
        try:
            (absent,) = task.result(seconds)
        except BaseException as error:
            explained = _explained(error, context, seconds)
            context.stop()  # or the thread would wait on
            raise explained from None
    if absent:
        raise WhyrecError(
            f"The executors' {context.pythonExec} lacks {', '.join(absent)}. "
            "Install whyrec's dependencies there, or set spark.python."
        )


def _explained(error: BaseException, context: SparkContext, seconds: float) -> BaseException:
    if isinstance(error, TimeoutError):
        return TemporaryError(
            f"{context.master} ran no task in {seconds:g} s (spark.wait_seconds). Check that its "
            "workers have free cores and memory, and can reach this machine (spark.driver.host)."
        )
    if isinstance(error, Py4JJavaError | PySparkException):
        cause = str(error).partition("\tat ")[0].strip().splitlines()[-1].rpartition("): ")[2]
        return WhyrecError(
            f"The executors could not run {context.pythonExec} (spark.python): {cause}"
        )
    return error
