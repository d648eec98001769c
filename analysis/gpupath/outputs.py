"""Writes files whole or not at all, so that a full disk or a kill never costs the file that was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpupath.errors import Refusal


@contextmanager
def refusing_errors(output: Path) -> Iterator[None]:
    """For a block that writes to the user's --output."""
    try:
        yield
    except OSError as error:
        raise Refusal(f"cannot write to --output {output}: {error.strerror or error}") from None


def check_new(output: Path, *, overwrite: bool) -> None:
    with refusing_errors(output):
        if output.is_dir():
            raise Refusal(f"--output {output} is a folder; name a file")
        if os.path.lexists(output) and not overwrite:
            raise Refusal(f"--output {output} exists; choose another name, or add --overwrite")


class Drafts:
    """Hidden files, each beside the file whose place it will take."""

    def __init__(self) -> None:
        self._targets: dict[Path, Path] = {}

    def of(self, file: Path) -> Path:
        """The path to write in place of `file`. A link keeps pointing where it did."""
        if file.exists() and not file.is_file():  # a pipe or a device
            return file
        target = file.resolve()
        draft = target.with_name(f".gpupath-{secrets.token_hex(6)}.partial")
        self._targets[draft] = target
        draft.touch(exist_ok=False)
        with suppress(OSError):
            shutil.copymode(target, draft)
        return draft

    def commit(self) -> None:
        # NFS and Lustre may report a full disk or quota only when the data is flushed.
        for draft in self._targets:
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        for draft, target in self._targets.items():
            draft.replace(target)

    def discard(self) -> None:
        for draft in self._targets:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def drafts() -> Iterator[Drafts]:
    """No file is replaced until all of them are written."""
    pending = Drafts()
    try:
        yield pending
        pending.commit()
    finally:
        pending.discard()


def write_text(file: Path, text: str) -> None:
    """A name that is not UTF-8 keeps its bytes."""
    with drafts() as pending:
        pending.of(file).write_text(text, encoding="utf-8", errors="surrogateescape")


def write_output(output: Path, text: str, *, overwrite: bool) -> None:
    """The one file that a command's --output names."""
    check_new(output, overwrite=overwrite)
    with refusing_errors(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        write_text(output, text)
