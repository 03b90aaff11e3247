"""A chunk as one line of JSON, and back.

Each JSON object has one key, which names its kind. The kinds and their fields are a stored format: a change to them
needs a new VERSION.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gamedsl.equilibria.judging.deviations import Replies
from gamedsl.equilibria.solution import Deviation, Point
from gamedsl.sweep.chunks import Chunk, Table

VERSION = 1
RECORDS: dict[str, type] = {"chunk": Chunk, "table": Table, "replies": Replies, "point": Point, "deviation": Deviation}
NUMBERS: dict[str, type] = {"b": bool, "i": int, "f": float, "S": bytes}  # by NumPy's letter for them


def line_of(chunk: Chunk) -> bytes:
    """A list of a checksum and the chunk."""
    return _framed(json.dumps(_plain(chunk), separators=(",", ":")).encode())


def chunk_in(line: bytes) -> Chunk | None:
    """None if the line is torn or damaged."""
    text = line.partition(b",")[2].removesuffix(b"]\n")
    try:
        chunk = json.loads(text, object_hook=_rebuilt) if line == _framed(text) else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return chunk if isinstance(chunk, Chunk) else None


def _framed(text: bytes) -> bytes:
    return b"[%d,%b]\n" % (zlib.crc32(text), text)


def _plain(value: Any) -> Any:
    for kind, record in RECORDS.items():
        if isinstance(value, record):
            return {kind: [[name, _plain(part)] for name, part in vars(value).items()]}
    if isinstance(value, Mapping):
        return {"mapping": [[key, _plain(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"sequence": [_plain(item) for item in value]}
    if isinstance(value, np.number | np.bool_) or (isinstance(value, float) and not np.isfinite(value)):
        return {"scalar": _plain(np.asarray(value))}
    if not isinstance(value, np.ndarray):
        return value
    if np.iscomplexobj(value):
        return {"complex": _plain(np.stack([value.real, value.imag], axis=-1))}
    # NaN and the infinities are no JSON numbers, so they stand as text, which NumPy reads back.
    entries = value.astype(str if value.dtype.kind == "S" else object)
    if value.dtype.kind == "f":
        entries[~np.isfinite(value)] = value[~np.isfinite(value)].astype(str)
    return {"array": [value.dtype.kind, value.shape, entries.ravel().tolist()]}


def _rebuilt(tagged: dict[str, Any]) -> Any:
    ((kind, content),) = tagged.items()
    match kind:
        case "mapping":
            return dict(content)
        case "sequence":
            return tuple(content)
        case "scalar":
            return content[()]
        case "complex":
            return content.view(complex)[..., 0]
        case "array":
            letter, shape, entries = content
            return np.array(entries, NUMBERS[letter]).reshape(shape)
    return RECORDS[kind](**dict(content))
