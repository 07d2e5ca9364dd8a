"""Commands that hand a study on: report and export."""

import typer

commands = typer.Typer()
