"""On PYTHONPATH, makes each Python note the hosts that it asks for, and refuse all but loopback."""

import os
import sys
from pathlib import Path

LOOPBACK = {"127.0.0.1", "::1", "localhost"}
NOTES = Path(os.environ["HOSTS_ASKED_FOR"])


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0]
    else:
        return
    is_allowed = host in LOOPBACK
    with NOTES.open("a") as notes:
        print("loopback" if is_allowed else host, file=notes)
    if not is_allowed:
        raise PermissionError(f"{host} is not this machine")


sys.addaudithook(watch)
