"""What gpupath-bench prints when it refuses a request or dies."""

import re
from typing import NamedTuple

# `gpupath-bench: CAUSE [CODE]`, which `gpupath-bench: CURE [cure]` may follow. A refusal has no code.
_MESSAGE = re.compile(r"^gpupath-bench: (.*?)(?: \[([a-z-]+)\])?$(?:\ngpupath-bench: (.*) \[cure\]$)?", re.MULTILINE)


class Message(NamedTuple):
    cause: str
    code: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.cure}" if self.cure else self.cause

    @property
    def secondary(self) -> bool:
        """From a rank that was only ended with the others."""
        return self.code == "stopped"


def exit_message(output: str) -> Message | None:
    """Of all ranks' messages, the one that best explains why the job ended."""
    messages = (Message(*parts) for parts in _MESSAGE.findall(output))
    causes = (message for message in messages if message.code != "cure")
    return min(causes, key=lambda message: (message.code != "crashed", message.secondary), default=None)
