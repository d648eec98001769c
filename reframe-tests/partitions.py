"""What the tests read from a site's ReFrame configuration."""

from typing import Any

from reframe.core.runtime import valid_sysenv_comb

from gpupath import launch
from gpupath.suite import sites


def nodes(partition: Any) -> int:
    """The most that one test may use."""
    return launch.nodes() if partition.scheduler.is_local else int(partition.extras.get("gpupath_nodes", 2))


def gpus(partition: Any) -> int:
    """On one node."""
    declared = sum(device.num_devices for device in partition.select_devices("gpu"))
    return declared or (sites.gpus_here() if partition.scheduler.is_local else 0) or int("gpu" in partition.features)


def matching(valid_systems: list[str], *, several_nodes: bool) -> list[Any]:
    """By default those with the feature `gpupath`; failing that, `gpu`; failing that, all."""
    choices = [["+gpupath"], ["+gpu"], ["*"]] if valid_systems == ["*"] else [valid_systems]
    found: list[Any] = next(filter(None, (list(valid_sysenv_comb(choice, ["*"])) for choice in choices)), [])
    return [partition for partition in found if not several_nodes or nodes(partition) > 1]


def environs(partition: Any) -> list[str]:
    """gpupath-bench is already built, so more than one would only repeat the measurement."""
    marked = [environ.name for environ in partition.environs if "gpupath" in environ.features]
    return marked or sorted((environ.name for environ in partition.environs), key=lambda name: name != "builtin")[:1]


def ask_for_gpus(test: Any, count: int) -> None:
    """Through the resource that the site has defined, or else in Slurm's own words."""
    partition = test.current_partition
    if not count:
        return
    test.num_gpus_per_node = count
    if "_rfm_gpu" in partition.resources:
        return
    asked = any(option.startswith(("--gres", "--gpus", "-G")) for option in [*partition.access, *test.job.cli_options])
    if "{num_gpus_per_node}" in "".join(partition.resources.get("gpu", [])):
        test.extra_resources = test.extra_resources | {"gpu": {"num_gpus_per_node": count}}
    elif partition.scheduler.registered_name in ("slurm", "squeue") and not asked:
        test.job.options += [f"--gres=gpu:{count}"]
