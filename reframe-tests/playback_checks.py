import reframe as rfm

from bench_test import TWO_NODES
from record_checks import Record


@rfm.simple_test
class Playback(Record):
    benchmark = "playback"


@rfm.simple_test
class PlaybackAcrossNodes(Playback):
    scale = TWO_NODES
