"""Which GPU architectures CMake chooses and refuses."""

import os
import re
import shutil
import subprocess

import pytest

from support import ROOT

# What `nvcc --list-gpu-code` prints.
CUDA_12_0 = "50 52 53 60 61 62 70 72 75 80 86 87 89 90"
CUDA_13_0 = "75 80 86 87 88 89 90 100 110 103 120 121"


def configure(nvcc, *definitions, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "CUDAARCHS"} | variables
    command = ["cmake", f"-DCMAKE_CUDA_COMPILER={nvcc}", *definitions, "-P", ROOT / "cmake/CudaArchitectures.cmake"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
    return done.stdout.split()[-1] if done.returncode == 0 else " ".join(done.stderr.split())


@pytest.fixture
def nvcc(tmp_path):
    def knowing(architectures):
        (tmp_path / "nvcc").write_text(f"#!/bin/sh\nprintf 'sm_%s\\n' {architectures}\n")
        (tmp_path / "nvcc").chmod(0o755)
        return tmp_path / "nvcc"

    return knowing


@pytest.mark.parametrize(
    ("known", "chosen"),
    [(CUDA_12_0, "70-real;80-real;90"), (CUDA_13_0, "75-real;80-real;90-real;100-real;110-real;120")],
)
def test_the_default_is_every_major_architecture_from_70(nvcc, known, chosen):
    assert configure(nvcc(known)) == chosen
    assert configure(nvcc(known), CUDAARCHS="all-major") == chosen
    # As in the cache of an earlier build.
    assert configure(nvcc(known), "-DCMAKE_CUDA_ARCHITECTURES=all-major") == chosen


def test_a_choice_is_kept(nvcc):
    assert configure(nvcc(CUDA_12_0), CUDAARCHS="80-real;90a") == "80-real;90a"
    assert re.findall(r"\d+", configure(nvcc(CUDA_12_0), CUDAARCHS="all")) == CUDA_12_0.split()[6:]


@pytest.mark.parametrize(
    ("known", "asked", "cause"),
    [
        (CUDA_12_0, "60;80", "'60' cannot be built: gpupath needs 70 or later"),
        (CUDA_13_0, "70", "'70' cannot be built: this nvcc does not know it"),
        (CUDA_13_0, "sm_90", "choose from 75, 80,"),
    ],
)
def test_what_cannot_be_built_is_refused_before_compiling(nvcc, known, asked, cause):
    assert cause in configure(nvcc(known), CUDAARCHS=asked)


@pytest.mark.skipif("GPUPATH_TEST_CUDA_12" not in os.environ, reason="GPUPATH_TEST_CUDA_12 names no toolkit")
def test_a_real_nvcc_12_starts_at_70():
    nvcc = shutil.which("nvcc", path=os.environ["GPUPATH_TEST_CUDA_12"] + "/bin")
    assert configure(nvcc).startswith("70-real;80-real;90")
