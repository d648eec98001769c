"""The halo step against the number of ranks."""

import textwrap
from collections.abc import Iterator

from matplotlib.figure import Figure

from gpupath.charts.style import GREY, add_titles, colour_of, grouped
from gpupath.records.model import Case

TITLE = "Halo scaling"
PANELS = 3


def _study_of(case: Case) -> str:
    fixed = {"scaling": "strong"} | case.unusual
    return ", ".join(f"{name} {value}" for name, value in fixed.items() if name != "path")


def _ranks(case: Case) -> int:
    return case.shape["ranks"]


def draw_scaling(cases: list[Case]) -> Iterator[tuple[str, Figure]]:
    timed = [case for case in cases if "step" in case.metrics and case.metrics["step"].value > 0 and _ranks(case) > 0]
    studies = [(name, own) for name, own in grouped(timed, _study_of).items() if len(grouped(own, _ranks)) > 1]
    for first in range(0, len(studies), PANELS):
        page = studies[first : first + PANELS]
        figure = Figure(figsize=(max(6.0, 4.2 * len(page)), 4.2), layout="constrained")
        for number, (name, own) in enumerate(page, start=1):
            axes = figure.add_subplot(1, len(page), number)
            for path, points in grouped(sorted(own, key=_ranks), lambda case: str(case.params.get("path"))).items():
                times = [case.metrics["step"].value for case in points]
                axes.plot([_ranks(case) for case in points], times, "o-", color=colour_of(path), ms=4, label=path)
            counts = sorted(grouped(own, _ranks))
            start = min(case.metrics["step"].value for case in own if _ranks(case) == counts[0])
            weak = own[0].params.get("scaling") == "weak"
            axes.plot(counts, [start * (1 if weak else counts[0] / n) for n in counts], "--", color=GREY, label="ideal")
            axes.set_xscale("log", base=2)
            axes.set_xticks(counts, [str(count) for count in counts])
            axes.set(xlabel="ranks", ylabel="step (us)", ylim=(0, None))
            axes.set_title(textwrap.fill(name, 42), loc="left")
            axes.grid(True)
            axes.legend()
        add_titles(figure, TITLE, [case for _, own in page for case in own], "Medians")
        yield TITLE, figure
