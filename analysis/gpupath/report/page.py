"""Writes report.html, figures/, results.csv and results.md."""

import base64
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from gpupath import __version__
from gpupath.base import outputs
from gpupath.base.errors import Refusal
from gpupath.charts.rendering import KINDS
from gpupath.charts.rows import write_csv
from gpupath.charts.tables import MOST_ORIGINS, Table
from gpupath.judge.ceilings import Ceilings
from gpupath.papers import UNTESTED
from gpupath.records import report_files
from gpupath.records.origins import by_origin
from gpupath.records.reader import without_collection
from gpupath.records.results import Results
from gpupath.report.figures import Picture, draw_all
from gpupath.report.markdown import as_markdown
from gpupath.report.provenance import provenance_of
from gpupath.report.sections import Section, claims_of, sections_of
from gpupath.report.summary import Summary, summarise


def _with_code(line: str) -> Markup:
    """Only a plain name between backticks becomes code."""
    return Markup(re.sub(r"`([\w, -]+)`", r"<code>\1</code>", str(escape(line))))


def _image(picture: Picture) -> dict[str, object]:
    width = re.search(rb'width="([\d.]+)pt"', picture.svg)
    return {"data": base64.b64encode(picture.svg).decode(), "points": round(float(width[1])) if width else 0}


def _page(results: Results, summary: Summary, claims: list[Table], sections: list[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpupath.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"with_code": _with_code, "image": _image}
    origins = by_origin(results)
    machines = {name: provenance_of(part) for name, part in list(origins.items())[:MOST_ORIGINS]}
    rest = Results([run for run in results.runs if run.imported or run.origin not in machines])
    return templates.get_template("report.html").render(
        version=__version__,
        started=min(filter(None, (run.started for run in results.runs)), default=""),
        summary=summary,
        claims=claims,
        any_tested=any(row[-1].text != UNTESTED for table in claims for row in table.rows),
        sections=sections,
        machines=machines | ({"The rest": provenance_of(rest)} if rest.runs else {}),
    )


def _refuse_foreign(folder: Path, names: Iterable[str], ours: set[str]) -> None:
    if foreign := [name for name in names if name not in ours and (folder / name).exists()]:
        raise Refusal(f"{folder / foreign[0]} exists and is not from a gpupath report; choose another --output")


def _write(results: Results, summary: Summary, folder: Path) -> None:
    """An earlier report is replaced whole. Nothing else is touched."""
    ours = report_files.found_in(folder)
    _refuse_foreign(folder, ["report.html", "results.csv", "results.md"], ours)
    (folder / "figures").mkdir(parents=True, exist_ok=True)

    pictures, ceilings = draw_all(results), Ceilings(results)
    sections = sections_of(results, pictures, ceilings)
    claims = claims_of(results)
    images = {f"figures/{picture.name}.{kind}": getattr(picture, kind) for picture in pictures for kind in KINDS}
    files = {
        "report.html": _page(results, summary, claims, sections).encode(errors="replace"),
        "results.md": as_markdown(summary, claims, sections).encode(errors="replace"),
        report_files.FIGURE_LIST: "\n".join(images).encode(),
        **images,
    }
    _refuse_foreign(folder, files, ours)
    with outputs.drafts() as pending:
        # The page is written first, because its signature marks the other files as a report's.
        for name, content in files.items():
            pending.of(folder / name).write_bytes(content)
        # Too large to hold in memory beside the results.
        with pending.of(folder / "results.csv").open("w", encoding="utf-8", errors="replace", newline="") as text:
            write_csv(results, ceilings, text)
    for name in ours - files.keys() - {"results.csv"}:
        (folder / name).unlink(missing_ok=True)


@without_collection()
def write_report(results: Results, folder: Path, basis: str = "") -> Summary:
    """`basis` says what the verdict rests on."""
    summary = replace(summarise(results), basis=basis)
    with outputs.refusing_errors(folder):
        _write(results, summary, folder)
    return summary
