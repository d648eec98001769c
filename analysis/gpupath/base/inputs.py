"""Opens the files that users give, compressed or not, as text."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from xopen import xopen

from gpupath.base.errors import Refusal

_ARCHIVES = {".tar", ".tgz", ".tbz2", ".txz", ".zip", ".7z"}
_COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}


def plain_name(file: Path) -> str:
    """As it was before the file was compressed."""
    return file.stem if file.suffix.lower() in _COMPRESSED else file.name


def is_archive(file: Path) -> bool:
    """Read as one text, it would show some of its files and hide the others."""
    return not _ARCHIVES.isdisjoint(suffix.lower() for suffix in file.suffixes[-2:])


@contextmanager
def opened(file: Path) -> Iterator[TextIO]:
    """Line ends are left as they are."""
    if is_archive(file):
        raise Refusal(f"{file} is an archive; unpack it first")
    try:
        with io.BufferedReader(cast(io.RawIOBase, xopen(file.absolute(), "rb", threads=0))) as data:
            # A log that was emptied while a job was writing it begins with zeros.
            encoding = json.detect_encoding(data.peek(4)[:4].lstrip(b"\0"))
            yield io.TextIOWrapper(cast(BinaryIO, data), encoding, errors="replace", newline="")
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # each compression library has errors of its own
        raise Refusal(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None


def text_of(file: Path, most: int = -1) -> str:
    """All of it, or its first `most` characters."""
    with opened(file) as text:
        return text.read(most)


def lines_of(text: str) -> list[str]:
    # Not splitlines, which also splits at characters that JSON allows inside a string.
    return re.split(r"\r{0,2}\n|\r", text) if "\r" in text else text.split("\n")
