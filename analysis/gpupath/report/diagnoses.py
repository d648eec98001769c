"""What the doctor found before each suite, from the file that `gpupath run` keeps beside the records."""

import json
from collections.abc import Iterator
from pathlib import Path

from gpupath.base import inputs
from gpupath.base.errors import Refusal
from gpupath.base.redaction import redact
from gpupath.records.results import Results


def _findings_in(file: Path) -> Iterator[str]:
    try:
        for finding in json.loads(inputs.text_of(file))["findings"]:
            if finding["severity"] != "note":
                parts = filter(None, (finding["message"], finding.get("cause"), finding.get("cure")))
                yield f"the doctor found a {finding['severity']}: {'; '.join(map(redact, parts))}"
    except (Refusal, AttributeError, ValueError, LookupError, TypeError, RecursionError):
        yield f"the doctor's findings in {file} cannot be read"


def findings_of(results: Results) -> list[str]:
    folders = dict.fromkeys(run.file.parent.parent for run in results.runs if run.file.parent.name == "records")
    files = (file for folder in folders for file in sorted(folder.glob("doctor*.json*")))
    return list(dict.fromkeys(line for file in files for line in _findings_in(file)))
