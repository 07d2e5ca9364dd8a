"""Views that lend tables their geometry, so that it is stored once, and a clock to animate by.

QGIS compares times in a GeoPackage as text, with a bound like `05:00:00Z` that sorts after the
stored `05:00:00.000Z`, so a row on the hour falls into the wrong frame. Animated views therefore
have a `frame` one second later. It comes from a small table of the distinct times, which QGIS's
filter searches first; a frame's rows then come through the big table's index on `time`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from roadgeo.handoff.atlas import Map
from roadgeo.handoff.contents import Contents, Table
from roadgeo.handoff.words import local_time
from roadgeo.io.geopackage import drop_layer, quote, tables

FRAME = "frame"
LABELS = {FRAME: "Animation frame (UTC)", "local_time": "Local time", "shape_fid": "Geometry row"}
_MARK = "/* roadgeo */"


@dataclass(frozen=True)
class Drawn:
    """A map as QGIS loads it: from the table or view `source`, with those `columns`."""

    map: Map
    source: str
    columns: tuple[str, ...]
    seconds: int = 3600
    """How long a row of an animated map is shown."""


def drop_views(contents: Contents) -> None:
    query = "SELECT name FROM sqlite_master WHERE type = 'view' AND instr(sql, ?)"
    for (name,) in contents.db.execute(query, (_MARK,)).fetchall():
        drop_layer(contents.db, name)
    contents.db.execute("DROP TABLE IF EXISTS main.roadgeo_frames")


def create_views(contents: Contents, maps: list[Map]) -> Iterator[Drawn]:
    clocks = {(m.table.name, m.theme.clock[0]) for m in maps if m.theme.clock}
    seconds = _write_frames(contents, clocks)
    rows = {name: contents.rows(contents.tables[name]) for name in {m.table.name for m in maps}}
    for each in maps:
        if each.key is None and not each.theme.clock:
            yield Drawn(each, each.table.name, tuple(each.table.columns))
            continue
        name, columns = free_name(f"map_{each.theme.name}", tables(contents.db)), _columns(each)
        _create(contents, each, name, columns)
        _register(contents, name, each.carrier, rows[each.table.name])
        yield Drawn(each, name, tuple(columns), seconds.get(each.table.name, 3600))


def free_name(name: str, taken: set[str]) -> str:
    numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(each for each in numbered if each.lower() not in taken)


def _write_frames(contents: Contents, clocks: set[tuple[str, str]]) -> dict[str, int]:
    """List the distinct times, and give each table's usual step, of at most an hour."""
    db, seconds, moments = contents.db, {}, set()
    for name, column in sorted(clocks):
        _index(contents, name, column)
        times = contents.times(contents.tables[name], column)
        moments.update(times)
        steps = np.diff(np.array([time[:19] for time in times], "datetime64[s]")).astype(int)
        seconds[name] = int(np.clip(np.median(steps), 60, 3600)) if len(steps) else 3600
    if moments:
        db.execute(
            "CREATE TABLE main.roadgeo_frames "
            "(time DATETIME PRIMARY KEY, frame DATETIME NOT NULL, local_time TEXT) WITHOUT ROWID"
        )
        db.executemany(
            "INSERT INTO main.roadgeo_frames "
            "VALUES (?1, strftime('%Y-%m-%dT%H:%M:%fZ', ?1, '+1 second'), ?2)",
            ((time, local_time(time, contents.timezone)) for time in sorted(moments)),
        )
        _index(contents, "roadgeo_frames", FRAME)
    return seconds


def _index(contents: Contents, table: str, column: str) -> None:
    name = quote(f"{table}_by_{column}")
    contents.db.execute(f"CREATE INDEX IF NOT EXISTS main.{name} ON {quote(table)} ({column})")


def _columns(each: Map) -> dict[str, str]:
    """A view's columns. Of the wide hourly table it takes only what the map needs."""
    own = list(each.table.columns)
    if each.table.name == "segment_hours":
        own = ["segment_id", "time", each.theme.column, *each.tip]
    columns = {each.heading: f"g.{each.heading}"} if each.key and each.heading else {}
    columns |= {name: f"t.{quote(name)}" for name in own}
    if each.theme.per_km_year:
        columns["length_m"] = "g.length_m"
    if each.theme.clock:
        columns |= {"local_time": "f.local_time", FRAME: f"f.{FRAME}"}
    if each.key:  # GDAL finds the carrier's spatial index by this column.
        columns["shape_fid"] = "g.fid"
    return columns


def _create(contents: Contents, each: Map, name: str, columns: dict[str, str]) -> None:
    source = f"{quote(each.table.name)} t"
    if each.theme.clock:
        source += f" JOIN roadgeo_frames f ON f.time = t.{quote(each.theme.clock[0])}"
    if each.key:
        _index(contents, each.carrier.name, each.key)
        join = "CROSS JOIN" if each.theme.clock else "JOIN"  # CROSS pins the order of the loops.
        source += f" {join} {quote(each.carrier.name)} g ON g.{each.key} = t.{each.key}"
    selected = ", ".join(f"{sql} AS {quote(column)}" for column, sql in columns.items())
    contents.db.execute(
        f"CREATE VIEW main.{quote(name)} AS SELECT {_MARK} t.fid AS OGC_FID, "
        f"{'g' if each.key else 't'}.geom AS geom, {selected} FROM {source}"
    )


def _register(contents: Contents, name: str, carrier: Table, rows: int) -> None:
    """Enter a view in the registers, with an extent and a count so that opening it reads no row."""
    db = contents.db
    db.execute(
        "INSERT INTO main.gpkg_contents (table_name, data_type, srs_id, min_x, min_y, max_x, max_y)"
        " VALUES (?, 'features', ?, ?, ?, ?, ?)",
        (name, carrier.srs_id, *carrier.extent),
    )
    db.execute(
        "INSERT INTO main.gpkg_geometry_columns SELECT ?, column_name, geometry_type_name, srs_id,"
        " z, m FROM main.gpkg_geometry_columns WHERE table_name = ?",
        (name, carrier.name),
    )
    db.execute("INSERT OR REPLACE INTO main.gpkg_ogr_contents VALUES (?, ?)", (name, rows))
