"""What all `pairs` cases of some results say together."""

from dataclasses import dataclass
from functools import lru_cache

from gpupath.judge.pair_suspects import Suspect, find_suspects
from gpupath.judge.pair_table import Pairs, pairs_of
from gpupath.records.model import Case
from gpupath.records.results import Results

MOST_LINES = 50


@lru_cache(maxsize=8)
def examined(case: Case) -> tuple[Pairs, list[Suspect] | None]:
    """Kept, since a large case takes seconds, and both the summary and the heat map need it."""
    pairs = pairs_of(case)
    return pairs, find_suspects(pairs)


@dataclass(frozen=True)
class Verdict:
    # How many cases had enough pairs to compare.
    judged: int
    suspects: list[Suspect]

    def lines(self) -> list[str]:
        """The last is for sbatch and srun."""
        if not self.suspects:
            return []
        lines = [f"Slow {suspect.line()}" for suspect in self.suspects[:MOST_LINES]]
        lines += [f"and {rest} more"] if (rest := len(self.suspects) - MOST_LINES) > 0 else []
        return [*lines, f"--exclude={','.join(sorted({suspect.host for suspect in self.suspects}))}"]


def verdict_on(results: Results) -> Verdict:
    findings = [found for case in results.good("pairs") if (found := examined(case)[1]) is not None]
    distinct = {(suspect.kind, suspect.name): suspect for found in findings for suspect in found}
    return Verdict(len(findings), list(distinct.values()))
