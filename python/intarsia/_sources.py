"""Sources from which a model's bytes are read back for pickling."""

import mmap
import os
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from intarsia.error import Error

FileContents: TypeAlias = dict[str, bytes]
"""File contents by location: "" for the model file, or an external data path relative to the model directory."""
FileStamp: TypeAlias = tuple[int, ...]
"""A file's inode, size and ctime. Any write or replacement changes it."""

_MAX_KERNEL_TICK_SECONDS = 0.01
_MAX_IN_MEMORY_BYTES = 1 << 20


def _resolve_location(model: Path, location: str) -> Path:
    return model.parent / os.path.normpath(location) if location else model


def _read_with_stamp(path: Path) -> tuple[bytes, FileStamp]:
    with path.open("rb") as file:
        data = file.read()
        status = os.fstat(file.fileno())  # After the read, to detect a concurrent write.
    return data, (status.st_ino, status.st_size, status.st_ctime_ns)


class FileSource:
    """The files that a model was loaded from. Readable only while they are unmodified."""

    def __init__(self, path: Path, file_records: Iterable[tuple[bytes, int, int, int]]) -> None:
        self.path = path
        self.stamps: dict[str, FileStamp] = {os.fsdecode(record[0]): record[1:] for record in file_records}
        # Before Linux 6.13, a second write within one kernel tick does not change ctime. A file modified that recently,
        # which must be small, is therefore also identified by its checksum.
        self._checksums: dict[str, int] = {}
        for location, stamp in self.stamps.items():
            if abs(time.time() - stamp[-1] / 1e9) < _MAX_KERNEL_TICK_SECONDS:
                with suppress(OSError):  # Already deleted; `read_contents` reports the error.
                    self._checksums[location] = zlib.crc32(_resolve_location(path, location).read_bytes())

    def read_contents(self) -> FileContents:
        return {location: self._read_unchanged(location) for location in self.stamps}

    def _read_unchanged(self, location: str) -> bytes:
        path = _resolve_location(self.path, location)
        hint = "reload the model, or load it from bytes to remove the dependency on the file"
        try:
            data, stamp = _read_with_stamp(path)
        except OSError as error:
            raise Error(f'cannot pickle the model: "{path}": {error.strerror}; {hint}', "io") from error
        checksum = self._checksums.get(location)
        if stamp != self.stamps[location] or (checksum is not None and checksum != zlib.crc32(data)):
            raise Error(f'cannot pickle the model: "{path}" has changed since it was loaded; {hint}', "io")
        return data


class InMemorySource:
    """A model loaded from bytes. They may be confidential, so they are never written to disk."""

    path = None

    def __init__(self, contents: FileContents) -> None:
        self._contents = contents

    def read_contents(self) -> FileContents:
        return self._contents


class TemporaryFileSource:
    """Unpickled model files, stored in an anonymous temporary file so that workers do not each hold a copy in RAM."""

    def __init__(self, path: Path, contents: FileContents) -> None:
        self.path = path
        self._byte_ranges: dict[str, slice] = {}
        size = 0
        for location, data in contents.items():
            self._byte_ranges[location] = slice(size, size := size + len(data))
        with tempfile.TemporaryFile() as file:
            file.writelines(contents.values())
            file.flush()
            self._data = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)

    def read_contents(self) -> FileContents:
        contents = {location: self._data[byte_range] for location, byte_range in self._byte_ranges.items()}
        self._data.madvise(mmap.MADV_DONTNEED)
        return contents


def make_unpickled_source(path: Path | None, contents: FileContents) -> InMemorySource | TemporaryFileSource:
    """`path` is the path that the model was originally loaded from, or None if it was loaded from bytes."""
    if path and sum(map(len, contents.values())) > _MAX_IN_MEMORY_BYTES:
        with suppress(OSError):
            return TemporaryFileSource(path, contents)
    return InMemorySource(contents)


def get_stamps_if_identical(path: Path, contents: FileContents) -> dict[str, FileStamp] | None:
    """Returns the stamps of the model at `path` and its external data if the files equal `contents`, else None."""
    stamps = {}
    for location, expected in contents.items():
        file_path = _resolve_location(path, location)
        try:
            if file_path.stat().st_size != len(expected):
                return None
            data, stamps[location] = _read_with_stamp(file_path)
        except OSError:
            return None
        if data != expected:
            return None
    return stamps


@contextmanager
def materialize_model(contents: FileContents, name: str) -> Iterator[Path | bytes]:
    """Yields the model's bytes or, since external data is resolved by path, a file `name` in a temporary directory."""
    if len(contents) == 1:
        yield contents[""]
        return
    try:
        with tempfile.TemporaryDirectory() as directory:
            model = Path(directory, name)
            for location, data in contents.items():
                file_path = _resolve_location(model, location)
                file_path.parent.mkdir(parents=True, exist_ok=True)
                file_path.write_bytes(data)
            yield model
    except OSError as error:
        raise Error(f"cannot unpickle the model: external data needs a temporary directory: {error}", "io") from error
