"""Writes report.html, figures/ and results.csv."""

import base64
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from gpupath import __version__
from gpupath.ceilings import Ceilings
from gpupath.errors import Refusal
from gpupath.figures import Picture, draw_all
from gpupath.results import Results, Run
from gpupath.summary import Summary, describe_mpi, summarise
from gpupath.tables import as_csv, table_of

SIGNATURE = b'<meta name="generator" content="gpupath'
FIGURE_LIST = "figures/.written-by-gpupath"


def _command(run: Run) -> str:
    return shlex.join(str(word) for word in run.fields.get("command", []))


def _sections(results: Results, pictures: list[Picture], ceilings: Ceilings) -> list[dict[str, Any]]:
    names = dict.fromkeys([p.benchmark for p in pictures] + [case.benchmark for case in results.cases if case.good])
    return [
        {
            "name": name,
            "pictures": [
                (picture.title, base64.b64encode(picture.svg).decode())
                for picture in pictures
                if picture.benchmark == name
            ],
            "launches": [
                (run, _command(run), table_of(good, ceilings))
                for run in results.runs
                if (good := [case for case in run.cases if case.good and case.benchmark == name])
            ],
        }
        for name in names
    ]


def _provenance(results: Results) -> dict[str, list[str]]:
    facts: dict[str, dict[str, None]] = {}

    def note(topic: str, *values: object) -> None:
        facts.setdefault(topic, {}).update(dict.fromkeys(str(value) for value in values if value))

    for run in results.runs:
        cuda = run.fields.get("cuda")
        note("gpupath", run.fields.get("version"))
        note("MPI", describe_mpi(run))
        note(
            "CUDA",
            *(f"{part} {version}" for part, version in (cuda if isinstance(cuda, dict) else {}).items() if version),
        )
        note("CPU", run.fields.get("cpu"))
        note(
            "GPUs",
            *(
                f"{r['host']}: {g.get('name')}, {g.get('bus')}, {g.get('uuid')}"
                for r in run.ranks
                if (g := r.get("gpu"))
            ),
        )
        note("Mapped memory", *(case.evidence.get("provider") for case in run.cases))
        note("Environment", *(f"{name}={value}" for name, value in run.environment.items()))
    return {topic: sorted(values) for topic, values in facts.items() if values}


def _page(results: Results, summary: Summary, pictures: list[Picture], ceilings: Ceilings) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpupath"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return templates.get_template("report.html").render(
        version=__version__,
        started=min((str(run.fields.get("started", "")) for run in results.runs), default=""),
        summary=summary,
        sections=_sections(results, pictures, ceilings),
        provenance=_provenance(results),
    )


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    """An earlier report is replaced whole. Nothing else is touched."""
    page, listed = folder / "report.html", folder / FIGURE_LIST
    ours: set[str] = set()
    if page.is_file() and SIGNATURE in page.read_bytes()[:1000]:
        old = listed.read_text().split() if listed.is_file() else []
        ours = {"report.html", "results.csv", FIGURE_LIST, *(f"figures/{Path(name).name}" for name in old)}
    if foreign := [name for name in files if name not in ours and (folder / name).exists()]:
        raise Refusal(f"{folder / foreign[0]} exists and is not from a gpupath report; choose another --output")
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for name in ours - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def write_report(results: Results, folder: Path, basis: str = "") -> Summary:
    """`basis` says what the verdict rests on."""
    summary, pictures, ceilings = replace(summarise(results), basis=basis), draw_all(results), Ceilings(results)
    images = {f"figures/{p.name}.{kind}": data for p in pictures for kind, data in (("png", p.png), ("svg", p.svg))}
    files = {
        "report.html": _page(results, summary, pictures, ceilings).encode(errors="replace"),
        "results.csv": as_csv(results, ceilings).encode(errors="replace"),
        FIGURE_LIST: "\n".join(images).encode(),
    }
    try:
        _replace(folder, files | images)
    except OSError as error:
        raise Refusal(f"cannot write to --output {folder}: {error.strerror}") from None
    return summary
