"""These leave nothing on disk: with no --store, the files are nameless ones in TMPDIR."""

import reframe as rfm

from bench_test import TWO_NODES, Axes, BenchTest


@rfm.simple_test
class Record(BenchTest):
    benchmark = "record"
    num_tasks = 2

    def threads(self) -> int:
        return max(1, min(self.by_profile(quick=2, full=8), self.cpus() // 2))

    def axes(self) -> Axes:
        return {
            "memory": "pageable,device",
            "path": self.by_profile(quick="staged", full="direct,staged"),
            "streams": self.by_profile(quick=1, full="1,2,4"),
            "block": self.by_profile(quick="1M", full="64K,1M,4M"),
            "bytes": self.by_profile(quick="32M", full="256M"),
        }


@rfm.simple_test
class RecordAcrossNodes(Record):
    scale = TWO_NODES
