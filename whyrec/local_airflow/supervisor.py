"""Keeps parts running until a signal comes."""

import logging
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from whyrec.errors import WhyrecError
from whyrec.local_airflow.processes import Family
from whyrec.local_airflow.roster import Roster

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
MOST_DEATHS, WITHIN_MINUTES = 5, 10


class Stopped(Exception):
    """A signal asked for the end."""


@dataclass(frozen=True)
class Command:
    name: str
    arguments: Sequence[str]
    environment: Mapping[str, str]


@dataclass
class Part:
    name: str
    family: Family
    is_ready: Callable[[], bool]
    is_vital: bool
    """If a vital part dies, those that were started after it are restarted too."""
    is_down: bool = False
    deaths: list[float] = field(default_factory=list)


class Supervisor:
    def __init__(self, logs: Path, roster: Path) -> None:
        self._logs, self._roster = logs, Roster(roster)
        self._parts: list[Part] = []
        self._families: list[Family] = []
        self._is_stopping = False

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """At the end, stops whatever was started, the last first."""
        self._roster.kill_leftovers()
        with self._catching_signals(), ExitStack() as self._running, suppress(Stopped):
            yield

    def run(self, command: Command) -> None:
        family = self._start(command)
        self.wait(lambda: family.poll() is not None)
        if family.poll():
            raise _failure(f"{command.name} failed", family.log)

    def keep_running(
        self, command: Command, is_ready: Callable[[], bool], is_vital: bool = False
    ) -> None:
        """A part starts, and restarts, only once the earlier ones are ready."""
        self._parts.append(Part(command.name, self._start(command), is_ready, is_vital))
        self.wait(is_ready)

    def wait(self, is_done: Callable[[], bool]) -> None:
        """Meanwhile, restart the parts that die."""
        while not self._is_stopping:
            self._revive_parts()
            self._call_roll()
            if is_done():
                return
            time.sleep(0.5)
        log.info("Stopping")
        raise Stopped

    def _start(self, command: Command) -> Family:
        output = self._logs / f"{command.name.replace(' ', '-')}.log"
        family = Family(command.arguments, command.environment, output)
        self._running.callback(family.stop)
        self._families.append(family)
        return family

    def _revive_parts(self) -> None:
        for place, part in enumerate(self._parts):
            if not part.is_down and part.family.poll() is not None:
                _mourn(part)
                for each in reversed(self._parts[place:]) if part.is_vital else [part]:
                    # Killed outright, a task reports no failure, so Airflow always runs it again.
                    each.family.stop(grace=0)
                    each.is_down = True
            if part.is_down and all(earlier.is_ready() for earlier in self._parts[:place]):
                part.family.start()
                part.is_down = False

    def _call_roll(self) -> None:
        self._roster.keep({member for family in self._families for member in family.members})

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """A flag rather than an exception, which could cut a start or a stop short."""

        def note(*_: object) -> None:
            self._is_stopping = True

        with ExitStack() as stack:
            for number in STOP_SIGNALS:
                is_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
                if not is_nohup:
                    stack.callback(signal.signal, number, signal.signal(number, note))
            yield


def _mourn(part: Part) -> None:
    """Say that it died, and give up if it keeps dying."""
    now, ended = time.monotonic(), f"{part.name} ended with exit code {part.family.poll()}"
    part.deaths = [*(death for death in part.deaths if now - death < WITHIN_MINUTES * 60), now]
    if len(part.deaths) == MOST_DEATHS:
        often = f"It has died {MOST_DEATHS} times in {WITHIN_MINUTES} minutes"
        raise _failure(f"{ended}. {often}, so whyrec gives up", part.family.log)
    last_words = part.family.log.replace(part.family.log.with_suffix(".died.log"))
    log.warning("%s. Restarting it. Its log is kept in %s", ended, last_words)


def _failure(what: str, output: Path) -> WhyrecError:
    last_lines = "\n".join(output.read_text(errors="replace").splitlines()[-5:])
    return WhyrecError(f"{what}. {output} ends:\n{last_lines}")
