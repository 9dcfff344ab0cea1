"""The driver's JVM, set up for commands that run for minutes rather than for days."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whyrec.errors import WhyrecError
from whyrec.jobs.runtime.jars import SPARK_HOME, cache
from whyrec.storage.snapshot import digest

WRAPPER = Path(__file__).with_name("wrapper")
LOGGING = Path(__file__).with_name("log4j2.properties")
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
ENGLISH = "-Duser.language=en"  # in Turkish, the lower case of I is not i
# Far above the defaults, at which the optimising compiler takes a third of the JVM's CPU in a short
# command. Loops over rows run often enough to pass these.
THRESHOLDS = {
    "Invocation": 150_000,
    "MinInvocation": 20_000,
    "Compile": 400_000,
    "BackEdge": 600_000,
}


def java() -> Path:
    home = os.environ.get("JAVA_HOME")
    if found := shutil.which("java", path=f"{home}/bin" if home else None):
        return Path(found).resolve()
    where = f"in JAVA_HOME, {home}" if home else "on the PATH"
    raise WhyrecError(f"Spark needs Java 25, and there is no `java` {where}.")


@contextmanager
def through_wrapper() -> Iterator[None]:
    """Spark has no setting for the options that it gives Java, but takes Java from JAVA_HOME."""
    before = dict(os.environ)
    os.environ |= {"WHYREC_JAVA": str(java()), "JAVA_HOME": str(WRAPPER)}
    try:
        yield
    finally:
        del os.environ["JAVA_HOME"]
        os.environ |= before


def class_archive() -> Path:
    """Java's ahead-of-time cache of this Spark's classes. `whyrec.warm_up` saves it."""
    builds = [(each, int(each.stat().st_mtime)) for each in (SPARK_HOME / "jars", java())]
    return cache() / f"classes-{digest(SPARK_HOME)}" / f"{digest(builds)}.aot"


def options() -> str:
    archive = class_archive()
    return shlex.join(
        [
            "-XX:+UseParallelGC",
            "-XX:+UseCompactObjectHeaders",
            # In a virtual machine, filling a heap through small pages takes seconds a gigabyte.
            *(["-XX:+UseTransparentHugePages"] if _has_huge_pages() else []),
            *(f"-XX:Tier4{name}Threshold={calls}" for name, calls in THRESHOLDS.items()),
            *([f"-XX:AOTCache={archive}"] if os.access(archive, os.R_OK) else []),
            # The cache then holds no machine code, so it is safe in an image for other CPUs.
            *("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching"),
            ENGLISH,
            "-Xlog:disable",  # its warnings would go to stdout, and spoil --json
            "-Xlog:all=warning,cds*=off,aot*=off:stderr",
            f"-Dlog4j2.configurationFile={LOGGING.as_uri()}",
        ]
    )


def _has_huge_pages() -> bool:
    """Java warns if asked for them where Linux has them switched off."""
    return HUGE_PAGES.exists() and "[never]" not in HUGE_PAGES.read_text()
