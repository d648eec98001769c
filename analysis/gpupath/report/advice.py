"""The advice on all benchmarks."""

from collections import Counter

from gpupath.benchmarks.registry import REGISTERED
from gpupath.charts.advice import Advice, answers
from gpupath.records.results import Results


def advise(results: Results) -> list[Advice]:
    """The results are of one origin."""
    questions = (question for each in REGISTERED.values() for question in each.questions)
    return [advice for question in questions for advice in answers(question, results)]


def main_advice(results: Results) -> list[Advice]:
    """The advice on the usual settings. Every question gets its first answer before any gets its second."""
    answered: Counter[str] = Counter()

    def number(advice: Advice) -> int:
        answered[advice.question] += 1
        return answered[advice.question]

    return sorted((advice for advice in advise(results) if advice.usual), key=number)
