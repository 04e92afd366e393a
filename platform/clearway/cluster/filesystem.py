"""Clearway's storage as Ray Train's, so that its files too land whole and outlast an outage."""

import io
from typing import Any

import pyarrow
from pyarrow.fs import FSSpecHandler, PyFileSystem

from clearway.runtime import storage
from clearway.runtime.outages import expect_answers


class _Upload(io.BytesIO):
    def __init__(self, uri: str) -> None:
        self.uri = uri

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            expect_answers()  # The driver has reached this store.
            storage.write_bytes(self.uri, data)


class _Handler(FSSpecHandler):
    def __init__(self, uri: str) -> None:
        system, self.root = storage.filesystem(uri)
        super().__init__(system)
        self.uri = uri

    def __eq__(self, other: object) -> bool:
        """Ray compares a worker's with the driver's, which fsspec takes for different."""
        return isinstance(other, _Handler) and self.uri == other.uri

    def create_dir(self, path: str, recursive: bool) -> None:
        """A write makes its own folders."""

    def open_output_stream(self, path: str, metadata: Any) -> pyarrow.NativeFile:
        return pyarrow.PythonFile(_Upload(self.uri + path.removeprefix(self.root)), "w")


def ray_filesystem(folder: str) -> tuple[PyFileSystem, str]:
    """For what lies within `folder`, and the folder's path in it."""
    handler = _Handler(folder)
    return PyFileSystem(handler), handler.root
