"""What the user says of the things that a file does not."""

from dataclasses import dataclass, field

from gpupath.base import arguments
from gpupath.base.errors import Refusal
from gpupath.importers.model import Row, Table
from gpupath.records.definition import Params
from gpupath.records.model import UNKNOWN

SHAPE = ("ranks", "nodes", "gpus")
_MEMORIES = ("pageable", "pinned", "device", "mapped", "async", "managed")
_CHOICES = {"memory": _MEMORIES, "src": _MEMORIES, "dst": _MEMORIES, "buffers": ("single", "per-slot")}
_NUMBERS = ("bytes", "window", "qps", *SHAPE)
_WORDS = ("test", "connection")


@dataclass
class Given:
    values: Params = field(default_factory=dict)
    #: The names that have filled a gap.
    used: set[str] = field(default_factory=set)

    def _value(self, name: str) -> int | str | None:
        key = "memory" if name in ("src", "dst") and name not in self.values else name
        if key in self.values:
            self.used.add(key)
        return self.values.get(key)

    def shape_of(self, table: Table) -> dict[str, int]:
        """What stays unknown is 0."""
        known = dict(table.shape)
        # A job on many nodes may also hold a test of two ranks.
        if 0 < known.get("ranks", 0) < int(self.values.get("nodes", 0)):
            known.setdefault("nodes", 0)
        return {name: known[name] if name in known else int(self._value(name) or 0) for name in SHAPE}

    def params_of(self, row: Row) -> Params:
        """A file's own word counts before the user's."""
        filled = {name: self._value(name) for name, value in row.params.items() if value == UNKNOWN}
        return row.params | {name: value for name, value in filled.items() if value is not None}


def _value(flag: str, name: str, text: str) -> int | str:
    if name in _NUMBERS:
        number = arguments.size(text)
        if number is None or (number == 0 and name not in ("bytes", "gpus")):
            raise Refusal(f"{flag}: '{text}' is not a whole number such as 2, 64 or 4M")
        return number
    text = "pageable" if text == "host" and name in _CHOICES else text
    if not text or text not in _CHOICES.get(name, [text]):
        raise Refusal(
            f"{flag}: '{text}' is not {'one of ' + ', '.join(_CHOICES[name]) if name in _CHOICES else 'a name'}"
        )
    return text


def parse(memory: str | None, size: str | None, settings: list[str]) -> Given:
    """From --memory, --bytes and each --set NAME=VALUE."""
    flags = (("memory", memory), ("bytes", size))
    values = {name: _value(f"--{name}", name, text) for name, text in flags if text is not None}
    known = [*_CHOICES, *_NUMBERS, *_WORDS]
    for name, equals, text in (setting.partition("=") for setting in settings):
        if not equals or name not in known:
            raise Refusal(f"--set {name}: write NAME=VALUE, with one of {', '.join(known)}")
        if values.setdefault(name, value := _value(f"--set {name}", name, text)) != value:
            raise Refusal(f"--set {name} is given two values")
    return Given(values)
