import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpupath.base.errors import Refusal
from gpupath.charts.rows import as_csv
from gpupath.judge.ceilings import Ceilings
from gpupath.records import reader
from gpupath.report.summary import summarise
from support import ROOT, STORED

SAMPLE = STORED / "halo.jsonl"
reuses_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def records():
    return [json.loads(line) for line in SAMPLE.read_text().splitlines()]


def read(tmp_path, content):
    file = tmp_path / "input.jsonl"
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content).encode()
    file.write_bytes(content)
    return reader.read([file])


def figures(results):
    return [(case.params, {name: metric.value for name, metric in case.metrics.items()}) for case in results.cases]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", " \n\n").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, save):
    assert figures(read(tmp_path, save(SAMPLE.read_text()))) == figures(reader.read([SAMPLE]))


def test_a_run_given_twice_counts_once():
    assert len(reader.read([STORED, SAMPLE]).cases) == len(reader.read([STORED]).cases)


def test_joined_files_keep_their_runs_apart(tmp_path):
    joined = read(tmp_path, b"".join(file.read_bytes() for file in sorted(STORED.glob("*.jsonl"))))
    assert figures(joined) == figures(reader.read([STORED]))


@reuses_tmp_path
@given(st.data())
def test_a_file_cut_anywhere_never_passes_and_keeps_its_whole_lines(tmp_path, data):
    content = SAMPLE.read_bytes()
    cut = content[: data.draw(st.integers(content.index(b"\n"), len(content) - 2))]
    results = read(tmp_path, cut)
    assert "is incomplete" in results.problems()[0]
    assert len(results.cases) >= cut.count(b"\n") - 2


def test_an_end_record_does_not_make_up_for_a_missing_case(tmp_path):
    run, plan, _, *rest = records()
    assert "1 of 4 planned cases did not finish" in read(tmp_path, [run, plan, *rest]).problems()[0]


def test_an_unverified_case_is_a_problem_and_gives_no_figure(tmp_path):
    changed = records()
    changed[2]["verified"] = False
    results = read(tmp_path, changed)
    assert "its data was not verified" in results.problems()[0]
    assert len(results.good("halo")) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "holds no records"),
        (lambda text: "# OSU MPI Latency Test\n", ":1: not a line of JSON"),
        (lambda text: text.replace('"schema":1', '"schema":2'), ":1: schema 2 is newer"),
        (lambda text: text.split("\n", 1)[1], ":1: this record comes before the run record"),
        (lambda text: text.replace('"shape":', '"shape"', 1), ":3: not a line of JSON"),
        (lambda text: text.replace('"value":', '"value":NaN,"was":', 1), ":3: metrics.exchange.value is nan"),
        (lambda text: text.replace('"status":"ok"', '"status":"fine"'), "status is 'fine': it should be 'ok', "),
    ],
)
def test_damage_is_refused_with_its_line(tmp_path, damage, message):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, damage(SAMPLE.read_text()).encode())


@reuses_tmp_path
@given(st.data())
def test_any_value_anywhere_is_read_or_refused(tmp_path, data):
    changed = records()
    parent, key = changed, data.draw(st.integers(0, len(changed) - 1))
    while isinstance(child := parent[key], dict | list) and child and data.draw(st.integers(0, 4)):
        parent, key = child, data.draw(st.sampled_from(list(child) if isinstance(child, dict) else range(len(child))))
    parent[key] = data.draw(st.sampled_from([None, True, -1, 0, 1e308, 10**400, "x", [], [[]], {}, {"a": {}}]))
    with suppress(Refusal):
        results = read(tmp_path, changed)
        assert summarise(results).as_text()
        assert as_csv(results, Ceilings(results)).startswith("suite,run,benchmark")


@pytest.mark.parametrize("folder", ["papers", "h200-a"])
def test_records_take_at_most_four_times_their_size_in_memory(folder):
    files = sorted((ROOT / "examples" / folder).glob("*.jsonl"))
    # The words are shared with any later records.
    first = reader.read(files)
    tracemalloc.start()
    try:
        again = reader.read(files)
        memory, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(again.cases) == len(first.cases) > 100
    assert memory < 4 * sum(file.stat().st_size for file in files)
