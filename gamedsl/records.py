"""Files that gamedsl writes: tables as CSV, and any file whole or not at all."""

import csv
import errno
import itertools
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gamedsl.errors import DiskError, GameError

Record = Mapping[str, Any]
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Turn a failure to write inside the block, such as a full disk, into a message that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = DiskError if error.errno in DISK_FAULTS else GameError
        raise kind(f"cannot write `{path}`: {error.strerror or error}") from None


def require_writable(path: str | Path) -> None:
    """Refuse now what would fail after the work is done."""
    with writing(path):
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise GameError(f"`{path}` is a folder", remedy="Name a file.")
        if not target.parent.is_dir() and not _is_stream(path):
            raise GameError(f"cannot write `{path}`: there is no folder `{Path(path).parent}`", remedy="Make it first.")
        needed = [path] if _is_stream(path) else [target, target.parent] if target.exists() else [target.parent]
        if not all(os.access(place, os.W_OK) for place in needed):
            raise GameError(f"cannot write `{path}`: Permission denied")


@contextmanager
def atomically(path: str | Path, binary: bool = False) -> Iterator[IO[Any]]:
    """A stream whose content replaces the file once the block ends well. Until then the old file stands."""
    options: dict[str, Any] = {"mode": "wb"} if binary else {"mode": "w", "encoding": "utf-8", "newline": ""}
    require_writable(path)
    with writing(path):
        if _is_stream(path):
            with open(path, **options) as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".gamedsl-{os.urandom(16).hex()}")
        try:
            with open(draft, **options) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: str | Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def write_csv(path: str | Path, records: Iterable[Record]) -> None:
    """One row a record, under the first record's columns."""
    rest = iter(records)
    with atomically(path) as stream:
        if (first := next(rest, None)) is not None:
            write_rows(stream, list(first), itertools.chain([first], rest), header=True)


def write_rows(stream: IO[str], columns: Sequence[str], records: Iterable[Record], header: bool = False) -> None:
    """Add rows to an open CSV file. A column that a record lacks stays empty."""
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(column)) for column in columns] for record in records)


def _cell(value: Any) -> Any:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula is marked as text."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str):
        return f"'{value}" if value.startswith(FORMULA_SIGNS) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if isinstance(value, float) and math.isnan(value) else value
