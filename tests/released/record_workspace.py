"""Adds the installed release's workspace after two nights: `python record_workspace.py FOLDER`.

It uses only the command line, so it runs under any release. MLflow stores FOLDER's path, so give
one that says nothing of your machine.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from whyrec import sample

CUTOFFS = ("2024-07-01", "2024-10-01")
MODELS = ("grounded", "caesar", "caml")
SETTINGS = f"""\
[datasets.hotels]
inputs = ["landing"]
models = {json.dumps(MODELS)}
train.epochs = 3
score.k = 3
model.grounded = {{dim = 8}}
model.caesar = {{dim = 4}}
model.caml = {{dim = 4, hidden = 8, reviews = 2}}
"""


def record(home):
    def whyrec(*arguments):
        command = [sys.executable, "-m", "whyrec", *arguments, "--json"]
        environment = os.environ | {"WHYREC_HOME": str(home), "LOGNAME": "whyrec"}
        return json.loads(subprocess.check_output(command, env=environment, cwd=home))

    (home / "landing").mkdir(parents=True)
    (home / "whyrec.toml").write_text(SETTINGS)
    waiting = sample.generate(users=60)
    for cutoff in CUTOFFS:
        arrived = [review for review in waiting if review["publishedDate"] < cutoff]
        waiting = [review for review in waiting if review not in arrived]
        (home / "landing" / f"{cutoff}.json").write_text(json.dumps(arrived))
        whyrec("run", "--as-of", cutoff)
        for model in MODELS:
            assert whyrec("promote", "--model", model, "--as-of", cutoff)["promoted"]
            whyrec("score", "--model", model, "--as-of", cutoff)
    (home / "next-night.json").write_text(json.dumps(waiting))
    answers = {model: whyrec("recommend", sample.USER, "--model", model) for model in MODELS}
    (home / "answers.json").write_text(json.dumps(answers))


def drop_source_tags(home):
    """They name the checkout and the program that ran."""
    database = sqlite3.connect(home / "mlflow.db")
    database.executescript("""
        DELETE FROM tags WHERE key LIKE 'mlflow.source.%';
        DELETE FROM logged_model_tags WHERE tag_key LIKE 'mlflow.source.%';
        VACUUM;
    """)
    database.close()


if __name__ == "__main__":
    record(home := Path(sys.argv[1]).resolve())
    drop_source_tags(home)
    shutil.make_archive(Path(__file__).with_name(f"workspace-{version('whyrec')}"), "xztar", home)
