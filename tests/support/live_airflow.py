"""Drives `whyrec airflow` through its REST API."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

RUNS = "/api/v2/dags/whyrec_hotels/dagRuns"
PATIENCE = 3000
"""Seconds, for a machine that is busy with much else."""


class Live:
    """A running `whyrec airflow`, with every process and listener that it was seen to have."""

    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.home, self.processes, self.listeners = home, set(), set()
        self.output = home / "output.txt"
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)
        self.api.timeout = 120
        other_airflow = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/other.db"}
        with self.output.open("w") as output:
            self.launcher = psutil.Popen(
                [sys.executable, "-m", "whyrec", "airflow", "--port", str(self.port)],
                env=os.environ | other_airflow | {"WHYREC_HOME": str(home)},
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert self.launcher.poll() is None, self.output.read_text()
            assert time.monotonic() < deadline
            self.look()
            time.sleep(2)
        return found

    def look(self):
        for process in self.launcher.children(recursive=True):
            self.processes.add(process)
            with suppress(psutil.Error):
                sockets = process.net_connections()
                self.listeners |= {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}

    def kill(self, part):
        [found] = [each for each in self.launcher.children() if part in " ".join(each.cmdline())]
        found.kill()

    def sign_in(self, password=None):
        passwords = json.loads((self.home / "airflow/passwords.json").read_text())
        password = password or passwords["admin"]
        answer = self.api.post("/auth/token", json={"username": "admin", "password": password})
        if answer.is_success:
            self.api.headers["Authorization"] = f"Bearer {answer.json()['access_token']}"
        return answer.is_success

    def runs(self, kind, path=RUNS):
        return self.api.get(path, params={"run_type": kind}).json().get("dag_runs", [])

    def finished(self, kind, count, path=RUNS):
        self.wait(lambda: sum(bool(run["end_date"]) for run in self.runs(kind, path)) == count)
        return self.runs(kind, path)

    def tasks(self, run):
        path = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances".format(**run)
        found = self.api.get(path).json()["task_instances"]
        return {(task["task_id"], task["map_index"]): task for task in found}

    def end(self):
        """The exit code, and the processes that were left behind."""
        code = self.launcher.wait(120)
        left = [process for process in self.processes if process.is_running()]
        return code, [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def started(home):
    live = Live(home)
    try:
        live.wait(lambda: "Airflow is at" in live.output.read_text())
        yield live
    finally:
        if live.launcher.poll() is None:
            live.launcher.terminate()
            live.launcher.wait(120)
