"""The command that compares models."""

import click

COMMANDS: list[click.Command] = []
