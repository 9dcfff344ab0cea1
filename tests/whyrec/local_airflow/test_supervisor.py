import json
import logging
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from whyrec.errors import WhyrecError
from whyrec.local_airflow.processes import is_alive
from whyrec.local_airflow.roster import Roster
from whyrec.local_airflow.supervisor import Command

LAUNCHER = """
import os, sys
from pathlib import Path
from whyrec.local_airflow.supervisor import Command, Supervisor

home = Path(sys.argv[1])
with (supervisor := Supervisor(home, home / "processes.json")).in_charge():
    supervisor.keep_running(Command("part", ["sleep", "120"], os.environ), lambda: True)
    print(flush=True)
    supervisor.wait(lambda: False)
"""


def shell(name, script):
    return Command(name, ["sh", "-c", script], os.environ)


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("whyrec"), "propagate", True)
    return caplog


@pytest.mark.parametrize(
    ("victim", "survivors"), [("database", []), ("server", ["database", "scheduler"])]
)
def test_a_part_that_dies_is_restarted_and_a_vital_one_with_those_after_it(
    supervisor, tmp_path, said, victim, survivors
):
    def process(name):
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            return psutil.Process(int((tmp_path / f"{name}.log").read_text()))

    names = ["database", "server", "scheduler"]
    for name in names:
        command, is_ready = shell(name, "echo $$; exec sleep 120"), lambda n=name: process(n)
        supervisor.keep_running(command, is_ready, is_vital=name == "database")
    before = {name: process(name) for name in names}

    before[victim].kill()
    supervisor.wait(lambda: said.messages and all(map(process, names)))

    assert [name for name in names if process(name) == before[name]] == survivors
    assert [name for name in names if is_alive(before[name])] == survivors
    assert f"{victim} ended with exit code -9. Restarting it" in said.text
    assert (tmp_path / f"{victim}.died.log").read_text() == f"{before[victim].pid}\n"


def test_a_part_that_keeps_dying_ends_in_an_error_with_its_last_words(supervisor):
    with pytest.raises(WhyrecError, match=r"(?s)exit code 3\. It has died 5 times.*no disk"):
        supervisor.keep_running(shell("server", "echo no disk; exit 3"), lambda: False)


def test_a_command_that_fails_is_not_tried_again(supervisor):
    with pytest.raises(WhyrecError, match=r"(?s)db migrate failed.*no disk"):
        supervisor.run(shell("db migrate", "echo no disk; exit 3"))


def test_only_a_killed_launchers_parts_are_ended_by_the_next(tmp_path):
    roster = Roster(tmp_path / "processes.json")
    with psutil.Popen([sys.executable, "-c", LAUNCHER, tmp_path], stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        [part] = first.children()
        roster.kill_leftovers()
        was_spared = is_alive(part)
        first.kill()

    assert was_spared
    assert is_alive(part)
    roster.kill_leftovers()
    assert not is_alive(part)


def test_a_stranger_with_a_listed_id_is_spared(tmp_path):
    with psutil.Popen(["sleep", "120"]) as stranger:
        listing = {"owner": [], "children": [[stranger.pid, stranger.create_time() - 60]]}
        (path := tmp_path / "processes.json").write_text(json.dumps(listing))
        Roster(path).kill_leftovers()
        assert stranger.poll() is None
        stranger.kill()
