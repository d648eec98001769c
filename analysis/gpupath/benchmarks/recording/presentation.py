"""What the report shows of `record` and `playback`."""

from collections.abc import Iterable, Iterator

from gpupath.benchmarks.recording import stages
from gpupath.benchmarks.recording.figures import draw_stages
from gpupath.charts.presentation import FigureData, Presentation, Topic
from gpupath.records.results import Results


class Recording(Presentation):
    row_per_case = True

    def topics(self, data: FigureData) -> Iterator[Topic]:
        yield Topic("stages", data.for_each_origin(lambda part: draw_stages(stages.measured(part, self.benchmark))))

    def headlines(self, results: Results) -> Iterable[str]:
        return stages.headlines(results, self.benchmark)


PRESENTATIONS = [Recording("record"), Recording("playback")]
