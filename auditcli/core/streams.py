"""Input files, told apart by their first bytes, since names mislead and standard input has none."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, cast

from auditcli.core.errors import InputError

Packing = Literal["none", "gzip", "zstd", "parquet", "zip"]
_MAGIC: dict[bytes, Packing] = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # a skippable frame, with which pzstd starts
    b"PAR1": "parquet",
    b"PK\x03\x04": "zip",
}

SECRET_MARK = "AUDITCLI-SECRET-KEY-"
"""Starts a secret key's file, so that it cannot be taken for a public key or for data."""

READ_ERRORS = (OSError, EOFError, zlib.error)
"""What reading a damaged compressed stream raises."""


@dataclass(frozen=True)
class InputFile:
    """A regular file, which can be read more than once, and the name by which the user knows it."""

    path: Path
    name: str

    @classmethod
    def at(cls, path: Path) -> "InputFile":
        return cls(path, os.fsencode(path).decode(errors="backslashreplace"))

    def open_raw(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            cause = f"the file cannot be opened ({error.strerror})"
            raise InputError(cause, "Check its path and permissions", self.name) from None

    def packing(self) -> Packing:
        with self.open_raw() as stream:
            start = stream.read(len(SECRET_MARK))
        if start == SECRET_MARK.encode():  # any reader would quote it in its complaint
            raise InputError("this is a secret key", "Give a log or a table", self.name)
        return next((packing for magic, packing in _MAGIC.items() if start.startswith(magic)), "none")

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The decompressed content, and the raw file beneath it, whose `tell()` measures progress."""
        packing = self.packing()
        with self.open_raw() as raw:
            if packing == "gzip":
                yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)), raw
            elif packing == "zstd":
                import pyarrow

                yield io.BufferedReader(pyarrow.CompressedInputStream(raw, "zstd")), raw
            else:
                yield raw, raw


def standard_input(remedy: str) -> BinaryIO:
    if sys.stdin is None or sys.stdin.closed:
        raise InputError("standard input is closed, or is given twice", remedy)
    return sys.stdin.buffer
