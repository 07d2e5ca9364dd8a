"""Commands that make and inspect a study."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def run(
    settings: Annotated[Path, typer.Argument(help="The study.toml.")] = Path("study.toml"),
    force: Annotated[bool, typer.Option("--force", help="Rerun unchanged stages too.")] = False,
) -> None:
    """Run every stage that has a section and whose inputs have changed."""
    from roadgeo.study.runner import run

    run(settings, force=force)


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("roadgeo-demo"),
) -> None:
    """Run every model on a simulated mountain town, offline."""
    from roadgeo.demo import run_demo

    run_demo(folder)
