"""Reads the files that `load` names."""

from pathlib import Path

import numpy as np

from gamedsl import limits
from gamedsl.errors import UNDECODED, suggestion
from gamedsl.language.context import require_room
from gamedsl.language.syntax import Node
from gamedsl.language.tables import TableError, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
SAVE_AS_UTF8 = "In a spreadsheet, save it as “CSV UTF-8”."


def load(folder: Path, file: Node, column: Node | None) -> np.ndarray:
    path = folder / file.text.replace("\\", "/")
    if path.suffix.lower() not in (".npy", *TABLE_SUFFIXES):
        raise file.error(f"cannot read `{file.text}`: it is neither a CSV nor an NPY file", SAVE_AS_UTF8)
    try:
        if not path.is_file():
            beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
            remedy = suggestion(path.name, beside, "Paths are relative to the game file.")
            raise file.error(f"there is no file `{file.text}`", remedy)
        return _array(path, file, column) if path.suffix.lower() == ".npy" else _table(path, file, column)
    except OSError as error:
        raise file.error(f"cannot read `{file.text}`: {error.strerror}") from None


def _array(path: Path, file: Node, column: Node | None) -> np.ndarray:
    if column:
        raise column.error("an NPY file has no named columns", "Load it whole, and index it: A[:, 2].")
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError):
        raise file.error(f"`{file.text}` is not an array of numbers", "Write it with numpy.save.") from None
    require_room(values.size, file)
    if values.dtype.kind not in "biuf" or np.isnan(values).any():
        raise file.error(f"`{file.text}` holds entries that are not real numbers")
    return np.array(values, float)


def _table(path: Path, file: Node, column: Node | None) -> np.ndarray:
    if path.stat().st_size > limits.TABLE_BYTES:
        raise file.error(f"`{file.text}` is past the limit of {limits.TABLE_BYTES:,} bytes", "Save it with numpy.save.")
    # Only numbers and one heading matter, so a label in another encoding does no harm.
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise file.error(f"`{file.text}` is not UTF-8 text", SAVE_AS_UTF8)
    if text.count("\n") > limits.TABLE_LINES:
        raise file.error(f"`{file.text}` is past the limit of {limits.TABLE_LINES:,} lines", "Save it with numpy.save.")
    try:
        return read_table(text, column.text if column else None)
    except TableError as error:
        message, remedy = error.args
        if UNDECODED in message + remedy:
            remedy = f"The file is not UTF-8. {SAVE_AS_UTF8}"
        raise (column or file).error(f"in `{file.text}`, {message}", remedy) from None
