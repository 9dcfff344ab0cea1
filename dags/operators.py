"""The operator that runs one whyrec command."""

import os
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from airflow.providers.standard.hooks.subprocess import SubprocessHook
from airflow.sdk import Asset, BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from whyrec.errors import EXIT_CODE
from whyrec.settings import Settings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table


class WhyrecOperator(BaseOperator):
    """Runs `whyrec` in a process of its own.

    An option's value stays text: no shell reads it, `--name=value` keeps it from passing for
    another option, and what comes from an upstream task is not rendered as a template.
    """

    template_fields = ("options",)

    def __init__(
        self, *, command: str, options: Mapping[str, Any], home: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.command, self.options, self.home = command, options, home

    @cached_property
    def hook(self) -> SubprocessHook:
        return SubprocessHook()

    def execute(self, context: Context) -> None:
        options = [f"--{name.replace('_', '-')}={value}" for name, value in self.options.items()]
        command = [sys.executable, "-m", "whyrec", self.command, *options]
        result = self.hook.run_command(command, env={**os.environ, "WHYREC_HOME": self.home})
        if result.exit_code == EXIT_CODE:  # bad input or settings: a retry would only hide it
            raise AirflowFailException(result.output)
        if result.exit_code:
            raise AirflowException(f"whyrec exited with {result.exit_code}: {result.output}")

    def on_kill(self) -> None:
        self.hook.send_sigterm()


def stage(
    settings: Settings,
    command: str,
    doc: str,
    options: Mapping[str, Any] | None = None,
    *,
    hours: int,
    writes: Sequence[Table] = (),
    **kwargs: Any,
) -> WhyrecOperator:
    """The task that runs `command` on a dataset, for `hours` at most."""
    return WhyrecOperator(
        task_id=command,
        command=command,
        options={"dataset": settings.dataset, **(options or {})},
        home=str(settings.home),
        doc_md=f"`whyrec {command}`: {doc}",
        execution_timeout=timedelta(hours=hours),
        outlets=[_asset(settings, table) for table in writes],
        **kwargs,
    )


def _asset(settings: Settings, table: Table) -> Asset:
    place = Warehouse.of(settings).location(table)
    uri = place if "://" in place else Path(place).as_uri()
    return Asset(f"{settings.dataset}.{table.name}", uri, group="whyrec")
