import subprocess

import pytest

from support import built, needs_sanitizer


def run_doctest(*selection, under=()):
    done = subprocess.run([*under, built("gpupath-unit-tests"), *selection], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 0 passed" not in done.stdout
    return done.stdout


def test_units():
    assert "SUCCESS" in run_doctest("--test-suite-exclude=gpu")


@pytest.mark.gpu
def test_kernels_equal_their_cpu_twins():
    assert "SUCCESS" in run_doctest("--test-suite=gpu")


@pytest.mark.gpu
@needs_sanitizer
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_kernels_are_clean_under_the_sanitizer(tool):
    # That case depends on the order in which blocks run, which a sanitizer changes.
    cases = ("--test-suite=gpu", "--test-case-exclude=*under way together")
    output = run_doctest(*cases, under=["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"])
    assert "SUMMARY: 0 " in output
