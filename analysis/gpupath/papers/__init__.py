"""The claims of the five papers, judged by one machine's records. docs/papers.md has the rules."""

from gpupath.papers import critical_io, dritschler, kato, koyama, li
from gpupath.papers.judging import FAILS, HOLDS, UNTESTED, Claim
from gpupath.papers.records import Records
from gpupath.records.results import Results

__all__ = ["FAILS", "HOLDS", "UNTESTED", "Claim", "claims"]


def claims(results: Results) -> list[Claim]:
    """Always the same claims in the same order, whatever was run."""
    records = Records(results)
    return [
        rule.apply(paper.TITLE, records)
        for paper in (kato, koyama, li, dritschler, critical_io)
        for rule in paper.RULES
    ]
