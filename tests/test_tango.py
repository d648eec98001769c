"""A real PyTango device on loopback, and its client."""

import math
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupath.records import reader
from gpupath.tango.attribute import median_interval
from gpupath.tango.local import local_device
from support import bundled_mpi

tango = pytest.importorskip("tango", reason="needs the tango extra")
psutil = pytest.importorskip("psutil", reason="comes with PyTango")


@pytest.fixture(scope="module")
def url():
    with local_device() as address:
        yield address


def client(url, arguments, file, **variables):
    command = [sys.executable, "-m", "gpupath.tango", "client", url, "--budget=0.1s", f"--output={file}"]
    return subprocess.run(
        [*command, *arguments.split()], env=os.environ | variables, capture_output=True, text=True, timeout=120
    )


@bundled_mpi
def test_the_client_lists_the_properties_and_takes_the_fast_channel(url, tmp_path):
    done = client(url, "--frame 100 --period 0", tmp_path / "fast.jsonl")
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"edge: 100", "State: RUNNING", "Channel: rma, the fast channel"} <= set(done.stdout.splitlines())
    (case,) = reader.read([tmp_path]).good("camera", channel="rma", source="tango", frame=100)
    assert case.evidence["transport"] in ("cma", "sysv")
    assert tango.DeviceProxy(url).state() == tango.DevState.STANDBY


@bundled_mpi
def test_it_falls_back_to_the_attribute_and_says_why(url, tmp_path):
    # The device offers shared memory and loopback, and this client takes neither.
    done = client(url, "--frame 37 --period 500us", tmp_path / "slow.jsonl", UCX_TLS="self")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Channel: attribute, since the fast channel did not connect: UCX does not reach" in done.stdout
    results = reader.read([tmp_path])
    (case,) = results.good("camera", channel="attribute", frame=37, period=500)
    assert (results.problems(), case.evidence["transport"]) == ([], "corba")
    assert {"bandwidth", "latency", "dropped", "server_cpu"} <= set(case.metrics)


@pytest.mark.parametrize("channel", [pytest.param("auto", marks=bundled_mpi), "attribute"])
def test_wrong_data_fails_and_is_no_reason_to_fall_back(url, tmp_path, channel):
    done = client(url, f"--frame 64 --period 0 --channel {channel} --inject corrupt", tmp_path / "wrong.jsonl")
    (case,) = reader.read([tmp_path]).cases
    assert (done.returncode, case.status, case.metrics) == (1, "failed", {})
    assert "wrong data" in case.reason
    assert case.params["channel"] == ("rma" if channel == "auto" else channel)


def test_a_running_camera_listens_on_loopback_alone_and_keeps_its_settings(url, tmp_path):
    device = tango.DeviceProxy(url)
    device.edge, device.period_us = 32, 1000
    with pytest.raises(tango.DevFailed, match="not running"):
        device.read_attribute("frame")
    device.Start()
    try:
        family = psutil.Process().children(recursive=True)
        (camera,) = (process for process in family if "--source=tango" in process.cmdline())
        sockets = [each for process in (camera, camera.parent()) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert device.frame.shape == (32, 32)
        refused = client(url, "--frame 64", tmp_path / "none.jsonl")
        assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
        assert "edge cannot change while the camera runs" in refused.stderr
    finally:
        device.Stop()
    assert not camera.is_running()


def test_the_client_overwrites_nothing(url, tmp_path):
    (file := tmp_path / "old.jsonl").write_text("kept")
    done = client(url, "", file)
    assert (done.returncode, file.read_text()) == (2, "kept")
    assert "exists; choose another name" in done.stderr


@given(st.integers(6, 200))
def test_the_interval_is_the_narrowest_that_holds_the_median_with_95_percent(count):
    def confidence(dropped):
        return sum(math.comb(count, k) for k in range(dropped + 1, count - dropped)) / 2**count

    low, high = median_interval(list(range(count)))
    assert low == count - 1 - high
    assert confidence(low) >= 0.95 > confidence(low + 1)
