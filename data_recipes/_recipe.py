"""What all recipes share: their arguments, and writing `study.toml`."""

import argparse
import sys
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w


def folders(description: str | None, name: str) -> tuple[Path, Path]:
    """The data folder and the output folder of a recipe for data that is already on disk."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data")
    parser.add_argument("-o", "--output", type=Path, default=Path(name), help="the study's folder")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"there is no folder {arguments.data}")
    return arguments.data.resolve(), arguments.output


def write_study(folder: Path, settings: dict[str, Any]) -> Path:
    """Write `study.toml` and print its path. One that differs is kept as `study.1.toml` etc."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "study.toml"
    content = tomli_w.dumps(settings).encode()
    if path.exists() and path.read_bytes() != content:
        spare = next(p for n in count(1) if not (p := folder / f"study.{n}.toml").exists())
        path.rename(spare)
        print(f"The earlier study.toml is now {spare.name}.", file=sys.stderr)
    path.write_bytes(content)
    print(path)
    return path
