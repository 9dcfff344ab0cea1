"""`python -m whyrec.warm_up` saves the classes that an ingest loads, for quicker starts."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from whyrec import sample
from whyrec.jobs.jars import SPARK_HOME
from whyrec.jobs.jvm import class_archive
from whyrec.jobs.spark import prepare_environment


def warm_up() -> None:
    """A Java that cannot save them only starts slower, so that is no error."""
    prepare_environment()
    if _is_current(archive := class_archive()):
        return
    print("Saving Spark's classes for quicker starts, once", file=sys.stderr)
    archive.parent.mkdir(parents=True, exist_ok=True)
    archive.unlink(missing_ok=True)  # a JVM cannot read one archive and write another
    with TemporaryDirectory(dir=archive.parent) as scratch:
        output = _rehearse(Path(scratch), saved := Path(scratch, archive.name))
        if saved.exists():
            saved.replace(archive)
        else:
            print(f"Java saved none. Spark will start without.\n{output[-500:]}", file=sys.stderr)


def _is_current(archive: Path) -> bool:
    home = os.environ.get("JAVA_HOME")
    java = Path(shutil.which("java", path=home and f"{home}/bin") or SPARK_HOME)
    installed = max(each.stat().st_ctime for each in (java, SPARK_HOME / "jars"))
    return archive.exists() and archive.stat().st_mtime > installed


def _rehearse(home: Path, archive: Path) -> str:
    """The JVM saves as it exits, after Python has. Reading its output to the end waits for that."""
    option = json.dumps(shlex.quote(f"-XX:ArchiveClassesAtExit={archive}"), ensure_ascii=False)
    command = [
        *(sys.executable, "-m", "whyrec", "ingest", str(sample.write_dump(home, users=50))),
        *("--dataset=demo", f"--set=spark.conf.spark.driver.extraJavaOptions={option}"),
    ]
    environment = os.environ | {"WHYREC_HOME": str(home)}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stderr


if __name__ == "__main__":
    warm_up()
