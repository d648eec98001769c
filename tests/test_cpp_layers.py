"""The rules of the C++ code's structure."""

import re
import subprocess

import pytest

import extra_benchmark
from gpupath import bench
from support import ROOT


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    sources = extra_benchmark.copy_sources(tmp_path_factory.mktemp("layers"))
    return sources, extra_benchmark.configure(sources, GPUPATH_CUDA="OFF")


def ninja(folder, target):
    return subprocess.run(["ninja", "-C", folder, target], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "header", "target"),
    [
        ("benchmarks/base/units.cpp", '"benchmarks/platform/host_info.hpp"', "gpupath_base"),
        ("benchmarks/memory/buffer.hpp", "<benchmarks/comm/exchange.hpp>", "gpupath_memory"),
        ("benchmarks/suites/p2p/p2p.cpp", '"benchmarks/suites/pairs/schedule.hpp"', "gpupath_suite_p2p"),
        ("benchmarks/suites/p2p/p2p.cpp", '"../pairs/schedule.hpp"', "gpupath_suite_p2p"),
        ("benchmarks/suites/halo/spec.cpp", '"benchmarks/app/plan.hpp"', "gpupath_suite_halo"),
        ("kernels/cuda/bytes.cu", '"benchmarks/base/units.hpp"', "gpupath_kernels"),
    ],
)
def test_an_include_of_a_higher_layer_or_another_suite_fails_the_build(copy, file, header, target):
    sources, folder = copy
    assert ninja(folder, "gpupath_check_layers").returncode == 0
    before = (sources / file).read_text()
    (sources / file).write_text(f"#include {header}\n{before}")
    done = ninja(folder, target)
    (sources / file).write_text(before)
    assert done.returncode != 0
    assert f"{file} includes {header[1:-1]}" in done.stdout


def comparisons(text):
    """With a particular memory kind or path: by its constant, or by its name."""
    (p2p,) = (benchmark for benchmark in bench.listing()["benchmarks"] if benchmark["name"] == "p2p")
    names = "|".join(name for axis in p2p["axes"] if axis["name"] in ("src", "path") for name in axis["choices"])
    constant = rf"&?\b(?:{names.replace('-', '_')})_(?:memory|path)\b(?:\.name)?"
    own_name = r'(?:word\("(?:memory|src|dst|path)"\)|\bname\)?|\bmemory|\bpath)'
    equals = r"\s*[=!]=\s*"
    forms = [equals + constant, constant + equals, rf'{own_name}{equals}"(?:{names})"', rf'"(?:{names})"{equals}']
    return re.findall("|".join(forms), text)


@pytest.mark.parametrize(
    "line",
    [
        "kind == &mapped_memory",
        "&staged_copy_path != &path",
        'params.word("src") ==\n pageable_memory.name',
        'params.word("path") == "staged"',
        'std::string(kind->name) != "async"',
    ],
)
def test_a_comparison_with_a_particular_kind_or_path_is_recognised(line):
    assert comparisons(line)


def test_no_code_asks_which_memory_kind_or_path_it_has():
    files = list(ROOT.glob("benchmarks/**/*.[ch]pp"))
    assert files
    assert {file.name: found for file in files if (found := comparisons(file.read_text()))} == {}
