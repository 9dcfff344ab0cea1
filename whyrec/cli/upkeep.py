"""The commands that take data out of the warehouse."""

import click

COMMANDS: list[click.Command] = []
