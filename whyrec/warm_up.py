"""`python -m whyrec.warm_up` saves the classes that a run loads, for quicker starts."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from whyrec import sample
from whyrec.jobs.runtime.jvm import class_archive
from whyrec.jobs.runtime.session import prepare_environment


def warm_up() -> None:
    """Without them Spark only starts slower, so a failure is no error."""
    prepare_environment()
    if (archive := class_archive()).exists():
        return
    print("Saving Spark's classes for quicker starts, once", file=sys.stderr)
    try:
        shutil.rmtree(archive.parent, ignore_errors=True)  # those of an earlier Java or Spark
        archive.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=archive.parent) as scratch:
            _rehearse(Path(scratch), saved := Path(scratch, archive.name))
            saved.replace(archive)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", error)
        print(f"They were not saved, and Spark will start without: {why}", file=sys.stderr)


def _rehearse(home: Path, archive: Path) -> None:
    """The JVM saves as it exits, after Python has. Reading its output to the end waits for that."""
    option = json.dumps(shlex.quote(f"-XX:AOTCacheOutput={archive}"), ensure_ascii=False)
    command = [
        *(sys.executable, "-m", "whyrec", "run", str(sample.write_dump(home, users=50))),
        *(
            "--dataset=demo",
            "--model=bias",
            f"--set=spark.conf.spark.driver.extraJavaOptions={option}",
        ),
    ]
    own = {"WHYREC_HOME": str(home), "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db"}
    environment = os.environ | own  # the user's registry must not get this run's model
    subprocess.run(command, env=environment, check=True, capture_output=True, text=True)


if __name__ == "__main__":
    warm_up()
