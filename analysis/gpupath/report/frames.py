"""Results as a DataFrame, for notebooks."""

import os
from pathlib import Path

import pandas as pd

from gpupath import importers
from gpupath.charts.rows import Rows
from gpupath.judge.ceilings import Ceilings


def load(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads what `gpupath report` reads, into the rows and columns of its results.csv.

    What failed or is incomplete is listed in the frame's `attrs["problems"]`, and what was passed over in
    `attrs["remarks"]`.
    """
    results = importers.read([Path(path) for path in paths])
    rows = Rows(results, Ceilings(results))
    frame = pd.DataFrame(rows.each(), columns=rows.columns)
    # A column of sizes stays whole where some benchmarks lack it.
    for name in frame.columns[frame.dtypes == "float64"].intersection([*rows.axes, "samples"]):
        frame[name] = frame[name].convert_dtypes()
    frame.attrs["problems"] = results.problems()
    frame.attrs["remarks"] = results.remarks
    return frame
