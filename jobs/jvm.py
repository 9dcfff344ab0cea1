"""The driver's JVM, set up for commands that run for minutes rather than for days."""

import shlex
import zlib
from pathlib import Path

from whyrec.jobs.jars import SPARK_HOME, cache

LOGGING = Path(__file__).with_name("log4j2.properties")
# Some 30 times the defaults, at which the optimising compiler takes a third of the CPU for
# planners and parsers that soon fall idle. Loops over rows still pass these within a second.
THRESHOLDS = {
    "Invocation": 150_000,
    "MinInvocation": 20_000,
    "Compile": 400_000,
    "BackEdge": 600_000,
}


def class_archive() -> Path:
    """This installation's classes, ready to map into memory. `whyrec.warm_up` writes it."""
    return cache() / f"classes-{zlib.crc32(bytes(SPARK_HOME)):08x}.jsa"


def options() -> str:
    archive = [f"-XX:SharedArchiveFile={class_archive()}"] if class_archive().exists() else []
    return shlex.join(
        [
            "-XX:+UseParallelGC",
            *(f"-XX:Tier4{name}Threshold={calls}" for name, calls in THRESHOLDS.items()),
            *archive,  # the JVM passes over one that no longer fits
            "-Xlog:disable",  # its warnings would go to stdout, and spoil --json
            "-Xlog:all=warning,cds*=off:stderr",
            f"-Dlog4j2.configurationFile={LOGGING.as_uri()}",
        ]
    )
