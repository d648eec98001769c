"""A suite as JUnit XML. ReFrame's own would lack the launches before a resume, and the verdict on the whole."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from gpupath.base import outputs
from gpupath.suite.journal import Launch, plain_name


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def write(file: Path, launches: Mapping[str, Launch], basis: str, problems: Sequence[str]) -> None:
    """`problems` are all of the suite's. They fail a last test case, `verdict`."""
    tests = {plain_name(name): launch for name, launch in launches.items()}
    tests["verdict"] = Launch("fail" if problems else "pass", 0, "\n".join(problems))
    results = [test.result for test in tests.values()]
    counts = {"tests": len(tests), "failures": results.count("fail"), "skipped": results.count("skip"), "errors": 0}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in counts.items()}, name="gpupath")
    for name, test in tests.items():
        case = ElementTree.SubElement(suite, "testcase", classname="gpupath", name=name, time=f"{test.seconds:.1f}")
        if test.result != "pass":
            reason = _printable(test.reason)
            kind = "failure" if test.result == "fail" else "skipped"
            ElementTree.SubElement(case, kind, message=reason.partition("\n")[0]).text = reason
    ElementTree.SubElement(suite, "system-out").text = basis
    ElementTree.indent(root)
    with outputs.drafts() as pending:
        ElementTree.ElementTree(root).write(pending.of(file), encoding="utf-8", xml_declaration=True)
