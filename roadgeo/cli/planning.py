"""Commands that use a study for planning."""

import typer

commands = typer.Typer()
