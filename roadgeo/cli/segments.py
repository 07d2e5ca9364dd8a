"""The `segments` command."""

import typer

commands = typer.Typer()
