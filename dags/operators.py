"""The operator that runs one whyrec command."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from airflow.providers.standard.hooks.subprocess import SubprocessHook
from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from whyrec.errors import EXIT_CODE


class WhyrecOperator(BaseOperator):
    """Runs `whyrec` in a process of its own. No shell reads the arguments."""

    template_fields = ("arguments",)

    def __init__(self, *, arguments: Sequence[Any], home: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.arguments, self.home = arguments, home

    @cached_property
    def hook(self) -> SubprocessHook:
        return SubprocessHook()

    def execute(self, context: Context) -> None:
        command = [sys.executable, "-m", "whyrec", *self.arguments]
        result = self.hook.run_command(command, env={**os.environ, "WHYREC_HOME": self.home})
        if result.exit_code == EXIT_CODE:  # bad input or settings: a retry would only hide it
            raise AirflowFailException(result.output)
        if result.exit_code:
            raise AirflowException(f"whyrec exited with {result.exit_code}: {result.output}")

    def on_kill(self) -> None:
        self.hook.send_sigterm()
