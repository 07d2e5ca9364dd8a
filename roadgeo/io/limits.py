"""Stated limits. A request past one is refused before any memory is spent on it."""

from roadgeo.errors import LimitError

UNPACKED_BYTES = 4 * 2**30
GEOPACKAGE_ROWS = 100_000_000
PREDICTED_HOURS = 200_000


def check_unpacked(what: str, size: int) -> None:
    if size > UNPACKED_BYTES:
        raise LimitError(
            f"{what} unpacks to more than the limit of {UNPACKED_BYTES / 2**30:g} GiB. "
            "Split it into smaller files and name them with a glob, or save it as Parquet."
        )
