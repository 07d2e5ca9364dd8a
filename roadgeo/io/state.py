"""Fitted models as bytes, without pickle.

The bytes are a zip of `state.json` and the arrays (NPY), tables (Parquet) and byte strings that
it points to. Unpacking calls no constructor and imports nothing that the bytes name.
"""

import io
import json
import zipfile
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from roadgeo.errors import StudyError
from roadgeo.io.limits import check_unpacked


class Stored:
    """An object that a study can hold.

    Its attributes are saved, except private ones and cached properties. They may be JSON values,
    tuples, dicts, bytes, NumPy arrays, pandas objects and other `Stored` objects. Class names and
    attribute names are part of the study format.
    """

    classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Stored.classes[cls.__name__] = cls


def pack(value: Any) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        _add(archive, json.dumps(_encode(value, archive)).encode(), "state.json")
    return buffer.getvalue()


def unpack(content: bytes) -> Any:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked("A stored model", sum(m.file_size for m in archive.infolist()))
            return _decode(json.loads(archive.read("state.json")), archive)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise StudyError(f"A stored model is damaged ({error}). Run the study again.") from None


def _add(archive: zipfile.ZipFile, content: bytes, name: str | None = None) -> str:
    member = zipfile.ZipInfo(name or str(len(archive.filelist)))
    archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return member.filename


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, archive) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), archive)}
        case dict():
            return {"dict": _encode([list(pair) for pair in value.items()], archive)}
        case bytes() | bytearray():
            return {"bytes": _add(archive, bytes(value))}
        case np.ndarray() if value.dtype == object:
            return {"objects": _encode(value.tolist(), archive)}
        case np.ndarray():
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            return {"array": _add(archive, buffer.getvalue())}
        case pd.Timestamp():
            return {"timestamp": value.isoformat()}
        case pd.Timedelta():
            return {"timedelta": value.isoformat()}
        case pd.DataFrame():
            return {"frame": _add(archive, value.to_parquet())}
        case pd.Series():
            return {"series": _encode([value.name, value.to_frame("values")], archive)}
        case pd.Index():
            return {"index": _encode(pd.DataFrame({"_": False}, index=value), archive)}
        case Stored():
            kind = type(value)
            kept = {
                name: item
                for name, item in vars(value).items()
                if name[0] != "_" and not isinstance(getattr(kind, name, None), cached_property)
            }
            return {"object": [kind.__name__, _encode(kept, archive)]}
    raise TypeError(f"A study cannot hold a {type(value).__name__}.")


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    body = _decode(body, archive)
    match tag:
        case "tuple":
            return tuple(body)
        case "dict":
            return dict(body)
        case "bytes":
            return archive.read(body)
        case "objects":
            return np.array(body, dtype=object)
        case "array":
            return np.load(io.BytesIO(archive.read(body)), allow_pickle=False)
        case "timestamp":
            return pd.Timestamp(body)
        case "timedelta":
            return pd.Timedelta(body)
        case "frame":
            return pd.read_parquet(io.BytesIO(archive.read(body)))
        case "series":
            return body[1]["values"].rename(body[0])
        case "index":
            return body.index
        case "object":
            restored: Any = object.__new__(Stored.classes[body[0]])
            vars(restored).update(body[1])
            return restored
    raise KeyError(tag)
