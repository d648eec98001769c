import io
import sys
from collections.abc import Callable
from contextlib import suppress


class Refusal(Exception):
    """A request or an input that cannot be used. The message names the cause, and the exit status is 2."""


def exit_status(command: Callable[[], int]) -> int:
    """Runs a program's main function, and turns a refusal or an error of the system into one line."""
    # A file's name need not be UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return command()
    except (Refusal, OSError) as error:
        with suppress(OSError):
            print(f"gpupath: {error}", file=sys.stderr)
        return 2
