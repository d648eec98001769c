"""Says which scheme or path to use at which size, from the cases that were compared on equal terms."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from gpupath.base.units import counted
from gpupath.charts.plots import QUESTIONS, Plot, Setting, grouped, label_of, setting_of
from gpupath.records.codes import among_unspoiled, shares_gpu, spoiled_by, spoilers
from gpupath.records.model import Case, Metric
from gpupath.records.results import Results

# Closer figures than this change places between launches.
TIE = 1.05
_NAMED = {"op", "direction", "test", "memory", "distribute", "share", "changed", "modes", "outputs"}
# Where these are equal, a winner at one setting is likely to be a rival at another.
_KIND = ("op", "direction", "distribute", "memory", "src", "dst", "over", "modes", "outputs")
# By size and then by contender.
Contest = dict[int, dict[str, Metric]]


@dataclass(frozen=True)
class Advice:
    benchmark: str
    topic: str
    text: str
    # Whether it is about a benchmark's usual settings.
    usual: bool

    def __str__(self) -> str:
        return f"{self.topic}: {self.text}"


def _speedup(one: Metric, other: Metric) -> float:
    return one.value / other.value if one.better == "higher" else other.value / one.value


def clearly_beats(one: Metric, other: Metric) -> bool:
    return _speedup(one, other) > TIE and not one.overlaps(other)


def _unbeaten(figures: dict[str, Metric]) -> set[str]:
    return {name for name, own in figures.items() if not any(clearly_beats(other, own) for other in figures.values())}


def _fair(contest: Contest) -> Contest:
    """Leaves out a size that lacks a winner of the sizes next to it, since its rival would win by default.

    If that leaves none, the contenders that ran at all sizes are compared alone.
    """
    rivals = {size: figures for size, figures in sorted(contest.items()) if len(figures) > 1}
    fair = set(rivals)
    for sizes in (list(rivals), list(rivals)[::-1]):
        leaders: set[str] = set()
        for size in sizes:
            if leaders and not leaders & rivals[size].keys():
                fair.discard(size)
            else:
                leaders = _unbeaten(rivals[size])
    if fair or not rivals:
        return {size: figures for size, figures in rivals.items() if size in fair}
    everywhere = set.intersection(*map(set, rivals.values()))
    return {size: {name: rivals[size][name] for name in everywhere} for size in rivals if len(everywhere) > 1}


def _stretches(contest: Contest) -> list[tuple[set[str], list[int]]]:
    """Runs of sizes, each with the contenders that nothing beats anywhere in it."""
    stretches: list[tuple[set[str], list[int]]] = []
    for size, figures in contest.items():
        best = _unbeaten(figures)
        if stretches and (still := stretches[-1][0] & best):
            stretches[-1] = (still, [*stretches[-1][1], size])
        else:
            stretches.append((best, [size]))
    return stretches


def _names(names: set[str]) -> str:
    *others, last = (f"`{name}`" for name in sorted(names))
    return f"{', '.join(others)} or {last} (a tie)" if others else last


def _close_rivals(plot: Plot, contest: Contest, advised: set[str]) -> str:
    """Names whoever has a better median than an advised one, and ties only by the intervals."""
    ahead: dict[str, list[str]] = {}
    for size, figures in contest.items():
        for name in sorted(figures.keys() - advised):
            if any(_speedup(figures[name], figures[own]) > TIE for own in advised):
                ahead.setdefault(name, []).append(plot.name_size(size))
    ties = [
        f"`{name}` ties at " + (" and ".join(sizes) if len(sizes) < 3 else f"{len(sizes)} of these sizes")
        for name, sizes in ahead.items()
    ]
    return f" ({', '.join(ties)})" if ties else ""


def _sentence(plot: Plot, contest: Contest, stretches: list[tuple[set[str], list[int]]], smallest: int) -> str:
    size = plot.name_size
    parts = []
    for names, sizes in stretches:
        span = f"at {size(sizes[0])}" if len(sizes) == 1 else f"from {size(sizes[0], sizes[-1])}"
        if sizes[0] == smallest and len(sizes) > 1 and len(stretches) > 1:
            span = f"up to {size(sizes[-1])}"
        parts.append(f"{_names(names)} {span}{_close_rivals(plot, {at: contest[at] for at in sizes}, names)}")
    plainest = (
        plot.usual if any(plot.usual in figures for figures in contest.values()) else f"{plot.usual}, path direct"
    )
    # Of tied contenders the slowest counts, since the reader may choose any.
    gains = [
        (min(_speedup(contest[at][name], usual) for name in names), at)
        for names, sizes in stretches
        for at in sizes
        if (usual := contest[at].get(plainest)) and all(clearly_beats(contest[at][name], usual) for name in names)
    ]
    if not gains:
        return ", then ".join(parts)
    gain, at = max(gains)
    times = f"{gain:.{2 if gain < 1.2 else 1 if gain < 10 else 0}f}x as fast as `{plainest}`"
    return f"{', then '.join(parts)}; " + (f"up to {times}, at {size(at)}" if len(contest) > 1 else times)


def _is_rival(plot: Plot, case: Case) -> bool:
    sized = isinstance(case.params.get(plot.size), int) and plot.metric in case.metrics
    # A scheme's transfer includes the CPU's work, so it is no rival of a plain copy.
    alike = case.benchmark == plot.benchmark and (plot.benchmark != "transfer" or case.params.get("scheme") == "none")
    return alike and sized and case.metrics[plot.metric].value > 0


def _place_of(case: Case) -> str:
    """Between what the bytes went."""
    ranks, nodes = case.shape["ranks"], case.shape["nodes"]
    if ranks == 1:
        return ""
    if shares_gpu(case):
        return f"{ranks} ranks share one GPU"
    link = {"nvlink": ", over NVLink", "pcie": ", over PCIe"}.get(str(case.evidence.get("locality")), "")
    return f"{ranks} ranks on {counted(nodes, 'node')}{link}"


def describe(plot: Plot, case: Case) -> str:
    """What a case has in common with its rivals."""
    setting = setting_of(case, plot.size, *plot.contenders, *plot.variants, *case.shape)
    names = (_NAMED | case.definition.usual.keys()) - ({"test"} if case.params.get("test") == plot.metric else set())
    ends = f"{case.params['src']} to {case.params.get('dst')}" if "src" in case.params else ""
    if shares_gpu(case) and case.params.get("src") == case.params.get("dst") in ("device", "mapped", "async"):
        ends = f"within one GPU's {case.params['src']} memory"
    place = _place_of(case)
    return ", ".join(filter(None, [ends, label_of(setting, names)])) + (f" ({place})" if place else "")


def _figures(plot: Plot, cases: list[Case]) -> Iterator[tuple[int, str, Metric]]:
    """With each one's size and contender. A halo step with overlap is also timed without, which can be quicker."""
    yield from ((int(case.params[plot.size]), plot.contender(case), case.metrics[plot.metric]) for case in cases)
    for case in cases:
        if plot.metric == "step" and "step_serial" in case.metrics:
            name = plot.contender(case).replace(", overlap on", "")
            yield int(case.params[plot.size]), name, case.metrics["step_serial"]


def _spoiled_sizes(plot: Plot, cases: list[Case]) -> str:
    """They may lie within a range that is advised."""
    sizes = [plot.name_size(size) for size in sorted({int(case.params[plot.size]) for case in cases if spoilers(case)})]
    where = " and ".join(sizes) if len(sizes) < 3 else counted(len(sizes), "size")
    return f"; not compared at {where} ({spoiled_by(cases)})" if sizes else ""


def _path_in(contender: str) -> str:
    return contender.split(", ")[0]


def _advise_on(plot: Plot, results: Results) -> Iterator[Advice]:
    def setting_for(case: Case) -> Setting:
        return setting_of(case, plot.size, *plot.contenders, *plot.variants)

    def kind_of(case: Case) -> tuple[object, ...]:
        return *map(case.params.get, _KIND), *case.shape.values()

    planned = grouped((case for case in results.cases if case.benchmark == plot.benchmark), setting_for)
    cases = (case for case in plot.cases(results) if _is_rival(plot, case))
    contests = []
    winners: dict[object, set[str]] = {}
    for (setting, _), ran in grouped(cases, lambda case: (setting_for(case), shares_gpu(case))).items():
        own = among_unspoiled(ran, lambda case: case.params[plot.size])
        # What failed at one size is not advised at any.
        failed = {plot.contender(case) for case in planned[setting] if case.bad}
        contest: Contest = {}
        for size, name, figure in _figures(plot, own):
            if name not in failed:
                contest.setdefault(size, {}).setdefault(name, figure)
        if fair := _fair(contest):
            stretches = _stretches(fair)
            smallest = min(
                int(case.params[plot.size]) for case in ran if spoilers(case) or case.params[plot.size] in contest
            )
            contests.append((setting, own[0], _sentence(plot, fair, stretches, smallest) + _spoiled_sizes(plot, ran)))
            advised = (_path_in(name) for names, _ in stretches for name in names)
            winners.setdefault(kind_of(own[0]), set()).update(advised)
    for setting, case, text in contests:
        if absent := winners[kind_of(case)] - {_path_in(plot.contender(each)) for each in planned[setting]}:
            text += f"; {' and '.join(f'`{name}`' for name in sorted(absent))}, advised elsewhere, did not run here"
        unusual = {name for name, _ in setting} & case.definition.usual.keys() - {"type", "kernel", "over"}
        topic = f"{plot.question}, {describe(plot, case)}".removesuffix(", ")
        yield Advice(plot.benchmark, topic, text, usual=not unusual and case.params.get("test") != "rate")


def advise(results: Results) -> list[Advice]:
    """The results are of one origin."""
    return [advice for plot in QUESTIONS for advice in _advise_on(plot, results)]


def main_advice(results: Results) -> list[Advice]:
    """That on the usual settings, with the first answer to every question before the second to any."""
    answers: Counter[str] = Counter()

    def turn(advice: Advice) -> int:
        question = advice.topic.split(", ")[0]
        answers[question] += 1
        return answers[question]

    return sorted((advice for advice in advise(results) if advice.usual), key=turn)
