"""Each layer's provenance, as QGIS shows it under Information: sources, credit and settings."""

import json
from html import escape
from xml.etree.ElementTree import Element

from roadgeo import __version__
from roadgeo.handoff.contents import Contents, Table
from roadgeo.handoff.qgis.markup import VERSION, document, is_ours, node
from roadgeo.schema import LAYERS, describe

_STANDARD = "http://mrcc.com/qgis.dtd"
_NOW = "strftime('%Y-%m-%dT%H:%M:%fZ','now')"
_TABLES = {
    "gpkg_metadata": "id INTEGER CONSTRAINT m_pk PRIMARY KEY ASC NOT NULL, "
    "md_scope TEXT NOT NULL DEFAULT 'dataset', md_standard_uri TEXT NOT NULL, "
    "mime_type TEXT NOT NULL DEFAULT 'text/xml', metadata TEXT NOT NULL DEFAULT ''",
    "gpkg_metadata_reference": "reference_scope TEXT NOT NULL, table_name TEXT, column_name TEXT, "
    f"row_id_value INTEGER, timestamp DATETIME NOT NULL DEFAULT ({_NOW}), "
    "md_file_id INTEGER NOT NULL REFERENCES gpkg_metadata(id), "
    "md_parent_id INTEGER REFERENCES gpkg_metadata(id)",
}
_STORED = """
SELECT m.id, m.metadata FROM gpkg_metadata m JOIN gpkg_metadata_reference r ON r.md_file_id = m.id
WHERE r.table_name = ? AND m.md_standard_uri = ?"""


def describe_layer(contents: Contents, table: Table, title: str, column: str = "") -> list[Element]:
    """The metadata of a table, or of a map of one of its columns."""
    history = [
        f"{record.get('title', stage)}: files {', '.join(record.get('files', ())) or 'none'}; "
        f"settings {json.dumps(record.get('settings'), ensure_ascii=False)}"
        for stage, record in contents.lineage(table.stage).items()
    ]
    # QGIS puts these into a web page as they are.
    return [
        node("identifier", table.name),
        node("type", "dataset"),
        node("title", title),
        node("abstract", escape(_abstract(table, column), quote=False)),
        *(node("rights", escape(line, quote=False)) for line in contents.credits(table.stage)),
        *(node("history", escape(line, quote=False)) for line in history),
    ]


def prepare_metadata(contents: Contents) -> None:
    for name, columns in _TABLES.items():
        contents.db.execute(f"CREATE TABLE IF NOT EXISTS main.{name} ({columns})")
        contents.db.execute(
            "INSERT INTO main.gpkg_extensions SELECT ?1, NULL, 'gpkg_metadata', "
            "'http://www.geopackage.org/spec120/#extension_metadata', 'read-write' "
            "WHERE NOT EXISTS (SELECT 1 FROM main.gpkg_extensions WHERE table_name = ?1)",
            (name,),
        )


def write_metadata(contents: Contents, layer: str, parts: list[Element]) -> None:
    """Store a layer's metadata, unless its user has saved their own."""
    db, root = contents.db, node("qgis", *parts, version=VERSION)
    db.execute(
        "UPDATE main.gpkg_contents SET description = ? WHERE table_name = ? AND description = ''",
        (root.findtext("title"), layer),
    )
    stored = db.execute(_STORED, (layer, _STANDARD)).fetchone()
    if stored is None:
        row = db.execute(
            "INSERT INTO main.gpkg_metadata (md_standard_uri, metadata) VALUES (?, ?)",
            (_STANDARD, document(root)),
        )
        db.execute(
            "INSERT INTO main.gpkg_metadata_reference (reference_scope, table_name, md_file_id) "
            "VALUES ('table', ?, ?)",
            (layer, row.lastrowid),
        )
    elif is_ours(stored[1]):
        update = "UPDATE main.gpkg_metadata SET metadata = ? WHERE id = ?"
        db.execute(update, (document(root), stored[0]))


def _abstract(table: Table, column: str) -> str:
    sentences = []
    if known := describe(column, table.name):
        sentences.append(f"{known.label}: {known.description}")
    if table.name in LAYERS:
        sentences.append(f"One row per {LAYERS[table.name].row}.")
    return " ".join([*sentences, f"Made by roadgeo {__version__}."])
