"""The commands for people who look after champions."""

import click

COMMANDS: list[click.Command] = []
