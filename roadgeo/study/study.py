"""A study file, for use in Python."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadgeo.io.store import Store

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """A study's layers, models and scores. Opening one runs no code from it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.store = Store(path)

    @property
    def path(self) -> Path:
        return self.store.path

    def read(self, layer: str, **options: Any) -> pd.DataFrame:
        return self.store.read(layer, **options)
