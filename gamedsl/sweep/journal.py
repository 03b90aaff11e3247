"""Writes a sweep's chunks to its CSV file as they finish, and keeps them beside it until the sweep is done.

FILE.resume holds a line that identifies the sweep, and then each chunk with its length and checksum. The CSV file is
rebuilt from those on resuming, so a row that an interruption tore does no harm.
"""

import io
import os
import pickle
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from gamedsl.errors import GameError
from gamedsl.records import Record, atomically, require_writable, write_rows, writing

Chunk = TypeVar("Chunk")

FRAME = struct.Struct("<QI")
NUMPY_PARTS = frozenset({"_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar"})
OWN_MODULES = frozenset(
    {"gamedsl.sweep.chunks", "gamedsl.equilibria.solution", "gamedsl.equilibria.judging.deviations"}
)
OWN_PARTS = frozenset({"Chunk", "Table", "Point", "Deviation", "Replies"})


class Journal(Generic[Chunk]):
    def __init__(self, out: str | Path, identity: str, records: Callable[[Chunk], Iterable[Record]]) -> None:
        require_writable(out)
        self.out, self.records = Path(out), records
        self.path = Path(f"{os.path.realpath(out)}.resume")
        self.heading = f"gamedsl sweep {identity}\n".encode()
        self.is_stream = self.out.exists() and not self.out.is_file()
        self.chunks: list[Chunk] = []
        self.columns: list[str] = []
        if not self.is_stream:
            with writing(out):
                self._require_replaceable()
                self._resume()

    def add(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        if self.is_stream:
            return
        with writing(self.out):
            data = pickle.dumps(chunk)
            with self.path.open("ab") as journal:
                journal.write(
                    (b"" if journal.tell() else self.heading) + FRAME.pack(len(data), zlib.crc32(data)) + data
                )
            records = list(self.records(chunk))
            if _columns(records, self.columns) != self.columns:
                self._rewrite()
                return
            with self.out.open("a", encoding="utf-8", newline="") as stream:
                write_rows(stream, self.columns, records)

    def finish(self) -> None:
        if self.is_stream or not self.columns:
            self._rewrite()
        if not self.is_stream:
            self.path.unlink(missing_ok=True)

    def _rewrite(self) -> None:
        """At the start, and whenever a larger size brings new columns."""
        for chunk in self.chunks:
            self.columns = _columns(self.records(chunk), self.columns)
        with atomically(self.out) as stream:
            write_rows(stream, self.columns, (row for chunk in self.chunks for row in self.records(chunk)), header=True)

    def _require_replaceable(self) -> None:
        """Rows arrive before the sweep is whole, so they may only replace another table of points."""
        if self.out.exists():
            with self.out.open("rb") as stream:
                header = stream.readline(4096)
            if header and b"verdict" not in header.strip().split(b","):
                remedy = "Name another file, or remove this one."
                raise GameError(f"`{self.out}` holds something other than a sweep", remedy=remedy)

    def _resume(self) -> None:
        if not self.path.exists():
            return
        with self.path.open("r+b") as journal:
            if not self.heading.startswith(heading := journal.read(len(self.heading))):
                remedy = f"Finish that sweep, name another file, or remove `{self.path}` to start afresh."
                raise GameError(f"`{self.out}` holds an unfinished sweep of another game, grid or seed", remedy=remedy)
            sound = len(heading) if heading == self.heading else 0
            for chunk in _frames(journal):
                self.chunks.append(chunk)
                sound = journal.tell()
            journal.truncate(sound)


def _columns(records: Iterable[Record], known: list[str]) -> list[str]:
    return list(dict.fromkeys([*known, *(name for names in {tuple(row): 0 for row in records} for name in names)]))


def _frames(journal: IO[bytes]) -> Iterator[Any]:
    """The chunks up to the first that is torn."""
    room = os.fstat(journal.fileno()).st_size
    while len(frame := journal.read(FRAME.size)) == FRAME.size:
        length, checksum = FRAME.unpack(frame)
        if length > room or zlib.crc32(data := journal.read(length)) != checksum:
            return
        try:
            yield _DataOnly(io.BytesIO(data)).load()
        except (pickle.UnpicklingError, EOFError):
            return


class _DataOnly(pickle.Unpickler):
    """The file lies in the user's folder, where anybody may have put it: it can name arrays and points, no more."""

    def find_class(self, module: str, name: str) -> Any:
        if (module.split(".")[0] == "numpy" and name in NUMPY_PARTS) or (module in OWN_MODULES and name in OWN_PARTS):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"{module}.{name}")
