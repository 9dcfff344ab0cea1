import os
import sys
import time

import psutil

from whyrec.local_airflow.processes import Family

STUBBORN = """
import os, signal, time
if os.fork() == 0:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print(os.getpid(), flush=True)
time.sleep(120)
"""


def test_a_stubborn_orphan_in_another_session_is_stopped(tmp_path):
    family = Family([sys.executable, "-c", STUBBORN], os.environ, tmp_path / "log")
    while not family.log.read_text().endswith("\n"):
        time.sleep(0.05)
    orphan = psutil.Process(int(family.log.read_text()))
    assert family.poll() is None

    orphan.parent().kill()
    while family.poll() is None:
        time.sleep(0.05)
    family.stop(grace=0.3)

    assert family.poll() == -9
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE
