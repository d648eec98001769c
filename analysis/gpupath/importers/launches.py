"""What a command in a log, as `set -x` or a prompt shows it, says of the table below it."""

import re

from gpupath.base.redaction import redact
from gpupath.importers import logs
from gpupath.importers.logs import Line
from gpupath.importers.model import Table, Tool, option

_LAUNCHER = re.compile(r"(?:\S*/)?(mpirun|mpiexec|srun)\b")
_LONGEST_COMMAND = 2000


def _command(tool: Tool, line: Line) -> tuple[list[str], list[str]] | None:
    """The words before the tool's program, and those from it on."""
    prompt = logs.COMMAND.match(line.text)
    if not tool.programs or not (prompt or _LAUNCHER.match(line.text)):
        return None
    words = line.text[prompt.end() if prompt else 0 :].split()
    places = [at for at, word in enumerate(words) if re.fullmatch(rf"(?:[^=]*/)?(?:{tool.programs})", word)]
    # Not a loop's head or an echo, nor a launch with a program for each rank.
    if len(places) != 1 or words[0] in ("for", "echo", "which", "ldd", "ls", "[", "[["):
        return None
    end = next((at for at, word in enumerate(words) if at > places[0] and re.match(r"\d?[|;&>]", word)), len(words))
    return words[: places[0]], [words[places[0]].rpartition("/")[2], *words[places[0] + 1 : end]]


def _place(table: Table, words: list[str]) -> None:
    launcher = next((found[1] for word in words if (found := _LAUNCHER.match(word))), "")
    ranks = option(words, "-n", "-np", "--np", "--ntasks") if launcher else ""
    # Of mpirun, -N is the ranks on each node.
    nodes = option(words, "-N", "--nodes") if launcher == "srun" else ""
    listed = option(words, *(("-w", "--nodelist") if launcher == "srun" else ("-H", "-host", "--host", "-hosts")))
    if re.fullmatch(r"[1-9][0-9]{0,8}", ranks):
        table.shape.setdefault("ranks", int(ranks))
    if re.fullmatch(r"[1-9][0-9]{0,8}", nodes) and int(nodes) <= table.shape.get("ranks", int(nodes)):
        table.shape.setdefault("nodes", int(nodes))
    if launcher and re.fullmatch(r"[\w.-]+(:[0-9]{1,6})?(,[\w.-]+(:[0-9]{1,6})?)*", listed):
        slots = [entry.partition(":") for entry in listed.split(",")]
        hosts = sorted({host for host, _, _ in slots})
        # With slots to spare, the ranks may not have reached every host.
        filled = sum(int(count or 1) for _, _, count in slots) == table.shape.get("ranks")
        if (filled and not option(words, "-ppn", "-perhost")) or len(hosts) == table.shape.get("nodes", 1):
            table.shape.setdefault("nodes", len(hosts))
            table.notes["hosts"] = table.notes.get("hosts") or hosts


def learn(tool: Tool, table: Table, above: list[Line]) -> None:
    """`above` are the lines between the table before and this one's first row. Two commands there say nothing."""
    commands = [found for line in above if (found := _command(tool, line))]
    launcher, program = commands[0] if len(commands) == 1 else ([], [])
    if program:
        table.notes["command"] = redact(" ".join([*launcher, *program]))[:_LONGEST_COMMAND]
        _place(table, launcher)
    if tool.learn:
        tool.learn(table, above, program)
