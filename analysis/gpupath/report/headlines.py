"""A line or two with the main figures of each benchmark."""

from collections import Counter
from collections.abc import Iterator

from gpupath import papers
from gpupath.benchmarks.registry import presentations_of
from gpupath.records.results import Results


def headlines(results: Results) -> Iterator[str]:
    """The results are of one origin."""
    for presentation in presentations_of(results).values():
        yield from presentation.headlines(results)
    verdicts = Counter(claim.verdict for claim in papers.claims(results))
    holding, untested = verdicts[papers.HOLDS], verdicts[papers.UNTESTED]
    if tested := holding + verdicts[papers.FAILS]:
        yield f"The papers: {holding} of {tested} tested claims hold; {untested} are untested"
