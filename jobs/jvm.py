"""The driver's JVM, set up for commands that run for minutes rather than for days."""

import os
import shlex
import shutil
from pathlib import Path

from whyrec.jobs.jars import SPARK_HOME, cache
from whyrec.snapshot import digest

LOGGING = Path(__file__).with_name("log4j2.properties")
# Far above the defaults, at which the optimising compiler takes a third of the JVM's CPU in a short
# command. Loops over rows run often enough to pass these.
THRESHOLDS = {
    "Invocation": 150_000,
    "MinInvocation": 20_000,
    "Compile": 400_000,
    "BackEdge": 600_000,
}


def class_archive() -> Path:
    """This Spark's classes, for this Java to map into memory. `whyrec.warm_up` saves them."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    parts = [SPARK_HOME / "jars", *([Path(java).resolve()] if java else [])]
    builds = [(each, int(each.stat().st_mtime)) for each in parts]
    return cache() / f"classes-{digest(SPARK_HOME)}" / f"{digest(builds)}.jsa"


def options() -> str:
    archive = class_archive()
    return shlex.join(
        [
            "-XX:+UseParallelGC",
            *(f"-XX:Tier4{name}Threshold={calls}" for name, calls in THRESHOLDS.items()),
            *([f"-XX:SharedArchiveFile={archive}"] if os.access(archive, os.R_OK) else []),
            "-Xlog:disable",  # its warnings would go to stdout, and spoil --json
            "-Xlog:all=warning,cds*=off:stderr",
            f"-Dlog4j2.configurationFile={LOGGING.as_uri()}",
        ]
    )
