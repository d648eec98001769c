import sys

import typer

from gpupath.errors import Refusal
from gpupath.pairs import command

try:
    typer.run(command)
except Refusal as refusal:
    print(f"gpupath: {refusal}", file=sys.stderr)
    sys.exit(2)
