"""Reads the Spack environment and recipe without Spack, and compares them with the project and with Spack's recipes."""

import os
import re
from importlib.metadata import requires
from pathlib import Path

import pytest
import yaml

from support import ROOT

ENVIRONMENT = yaml.safe_load((ROOT / "spack.yaml").read_text())["spack"]
REPOSITORY = Path(ENVIRONMENT["repos"]["gpupath"].replace("$env", str(ROOT)))
RECIPE = (REPOSITORY / "packages/gpupath/package.py").read_text()
DEPENDENCIES = re.findall(r'depends_on\("([^"]+)"', RECIPE)
BUILTIN = os.environ.get("GPUPATH_SPACK_PACKAGES")


def least(spec):
    name, _, versions = spec.partition("@")
    return name, versions.partition(":")[0]


def test_the_recipe_asks_for_what_pip_and_cmake_ask_for():
    wanted = {("cmake", re.search(r"VERSION ([\d.]+)\)", (ROOT / "CMakeLists.txt").read_text())[1])}
    for name, version in re.findall(r"require_library\((\w+) ([\d.]+)\)", (ROOT / "cmake/Libraries.cmake").read_text()):
        wanted.add((name.lower().replace("_", "-"), version))
    for requirement in requires("gpupath"):
        if "extra ==" not in requirement:
            name = re.match(r"[\w-]+", requirement)[0].lower()
            version = re.search(r">=([\d.]+)|$", requirement)[1] or ""
            wanted.add(("reframe" if name == "reframe-hpc" else f"py-{name}", version))
    assert len(wanted) >= 8
    assert wanted <= set(map(least, DEPENDENCIES))


@pytest.mark.skipif(not BUILTIN, reason="GPUPATH_SPACK_PACKAGES does not name a checkout of spack-packages")
def test_every_package_version_and_variant_is_in_spacks_recipes():
    matrix, *plain = ENVIRONMENT["specs"]
    for spec in [*matrix["matrix"][0], *plain, *DEPENDENCIES]:
        head, *variants = spec.split()
        name, version = least(head)
        if name in ("gpupath", "c", "cxx", "mpi"):
            continue
        recipe = Path(BUILTIN, "repos/spack_repo/builtin/packages", name.replace("-", "_"), "package.py").read_text()
        versions = re.findall(r'(?:\bversion\(\s*|^    )"(\d[^"]*)"', recipe, re.MULTILINE)
        if ":" in head:
            numbers = [[int(part) for part in re.findall(r"\d+", text)] for text in (version, *versions)]
            assert max(numbers[1:]) >= numbers[0], spec
        elif version:
            assert any(f"{known}.".startswith(f"{version}.") for known in versions), spec
        known = re.findall(r'\bvariant\(\s*"([\w-]+)"', recipe) + (["cuda"] if "CudaPackage" in recipe else [])
        for variant in variants:
            key, _, value = variant.lstrip("+~").partition("=")
            assert key in known, spec
            assert not value or f'"{value}"' in recipe, spec
