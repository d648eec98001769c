"""gpupath compare on other tools' logs."""

import pytest

from comparing import ON_TWO_NODES, compare, curve, p2p, records, write
from gpupath.base.errors import Refusal
from support import ROOT


def osu_log(file, version, slower=lambda size: 1):
    rows = "".join(f"{size:<10}{(1 + size / 1e4) * slower(size):18.2f}\n" for size in (2**n for n in range(24)))
    file.write_text(f"# OSU MPI Latency Test v{version}\n# Size          Latency (us)\n{rows}")
    return file


def test_osu_logs_are_a_baseline_for_newer_ones(tmp_path):
    (history := tmp_path / "history").mkdir()
    for year in range(5):
        osu_log(history / f"slurm-{year}.out", f"5.{year}", lambda size, year=year: 1 + year / 100)
    assert compare(history, osu_log(tmp_path / "same.out", "7.5"))[0] == 0
    status, output = compare(history, osu_log(tmp_path / "new.out", "7.5", lambda size: 2 if size < 100 else 1))
    assert status == 1
    for said in ("from 1 B to 64 B", "5 against 1", "and 1 more -> OSU 7.5", "The logs do not give dst, nodes, src"):
        assert said in output


def test_a_gross_loss_at_large_sizes_is_found_however_jagged_the_small_ones_are(tmp_path):
    def jagged(loss):
        return lambda size: loss if size >= 2**20 else [0.2, 5][size.bit_length() % 2]

    before = osu_log(tmp_path / "before.out", "5.0")
    status, output = compare(before, osu_log(tmp_path / "gross.out", "7.5", jagged(2.2)))
    assert (status, "from 1 MiB to 8 MiB" in output.partition("Seems slower")[0]) == (1, True)
    assert compare(before, osu_log(tmp_path / "less.out", "7.5", jagged(1.8)))[0] == 0


def test_logs_whose_figures_show_other_message_sizes_are_refused(tmp_path):
    def log(name, size, rate):
        header = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr"
        time, bandwidth = f"{1e6 / rate:.3f}", f"{size * rate / 2**20:.2f}"
        (tmp_path / name).write_text(f"{header}\n2000,{time},{time},{time},{bandwidth},{bandwidth},{rate},{rate}\n")
        return tmp_path / name

    assert compare(log("a", 2**20, 4000), log("slower", 2**20, 1000))[0] == 1
    with pytest.raises(Refusal, match="figures are of about 1 MiB and 4 MiB"):
        compare(tmp_path / "a", log("larger", 2**22, 1000))


def test_the_last_printed_digit_is_no_change(tmp_path):
    before, after = (osu_log(tmp_path / f"{time}", "7.5", lambda size, time=time: time) for time in (0.0349, 0.0351))
    assert compare(before, after, "--threshold=1")[0] == 0


def test_osu_logs_stand_against_the_means_of_p2p_once_their_placement_is_given(tmp_path):
    log, cases = osu_log(tmp_path / "osu.out", "7.5"), curve(shape=ON_TWO_NODES | {"gpus": 2})
    ours = write(tmp_path / "ours.jsonl", records("a", cases))
    with pytest.raises(Refusal, match=r"add --set dst=pageable --set src=pageable --set nodes=2$"):
        compare(log, ours)
    placement = ["--memory=host", "--set=nodes=2"]
    for pair in ((log, ours), (ours, log)):
        status, output = compare(*pair, *placement)
        assert (status, "OSU stands against the means of p2p in 11 cases" in output) == (0, True)
    for case in cases:
        case["metrics"]["latency"]["mean"] *= 2
    assert compare(log, write(ours, records("a", cases)), *placement)[0] == 1
    with pytest.raises(Refusal, match="nothing in common"):
        compare(log, ours, "--memory=host", "--set=nodes=1")


def test_a_log_that_names_no_memory_is_offered_the_hosts(tmp_path):
    with pytest.raises(Refusal, match=r"add --set dst=pageable --set src=pageable --set nodes=1$"):
        compare(osu_log(tmp_path / "osu.out", "7.5"), ROOT / "examples/h200-a")


def test_osu_bandwidth_matches_only_p2p_with_one_buffer(tmp_path):
    log = tmp_path / "bw.out"
    log.write_text("# OSU MPI Bandwidth Test v7.5\n# Size      Bandwidth (MB/s)\n8      7.99\n")
    flags = ["--memory=host", "--set=nodes=1", "--set=window=64", "--set=buffers=single"]
    case = p2p(8, test="bandwidth")
    with pytest.raises(Refusal, match="--buffers single"):
        compare(log, write(tmp_path / "ours.jsonl", records("a", [case])), *flags)
    case["params"]["buffers"] = "single"
    assert compare(log, write(tmp_path / "ours.jsonl", records("a", [case])), *flags)[0] == 0
