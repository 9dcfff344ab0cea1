"""The command that starts a local Airflow."""

import click

COMMANDS: list[click.Command] = []
