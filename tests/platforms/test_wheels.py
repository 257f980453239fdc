"""On each platform that the README names, the releases that pip would choose need no compiler."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.tools import run

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
# A release of macOS, with its kernel's and its Pythons. What suits 13 suits every later one.
MACOS = {12: (21, PYTHONS[:2]), 13: (22, PYTHONS[:4]), 15: (24, PYTHONS[4:])}
# PySpark is published only as source, but is pure Python.
WITHOUT_WHEELS = {python: {"pyspark"} for python in PYTHONS} | {"3.15": {"pyspark", "lz4"}}


def linux(machine):
    markers = {"sys_platform": "linux", "platform_machine": machine, "platform_version": "#1 SMP"}
    return f"{machine}-manylinux_2_28", markers, {}


def macos(release, machine):
    markers = {
        "sys_platform": "darwin",
        "platform_machine": machine,
        "platform_version": f"Darwin Kernel Version {MACOS[release][0]}.6.0",
    }
    target = f"{'aarch64' if machine == 'arm64' else machine}-apple-darwin"
    return target, markers, {"MACOSX_DEPLOYMENT_TARGET": f"{release}.0"}


PLATFORMS = {
    **{f"linux-{each}": (linux(each), PYTHONS) for each in ("x86_64", "aarch64")},
    **{
        f"macos-{release}-{each}": (macos(release, each), pythons)
        for release, (_, pythons) in MACOS.items()
        for each in ("x86_64", "arm64")
    },
}


def requirements(markers, python):
    """The markers are settled here, as uv knows nothing of another machine's kernel."""
    extras = [each for name, each in PROJECT["optional-dependencies"].items() if name != "dev"]
    for each in map(Requirement, sum(extras, PROJECT["dependencies"])):
        applies = not each.marker or each.marker.evaluate(markers | {"python_version": python})
        if applies and each.name not in WITHOUT_WHEELS[python]:
            each.marker = None
            yield f"{each}\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", PLATFORMS)
def test_every_dependency_has_a_wheel(name):
    (target, markers, env), pythons = PLATFORMS[name]
    for python in pythons:
        resolve = ["uv", "pip", "compile", "--quiet", "--no-python-downloads", "-"]
        resolve += ["--python-platform", target, "--python-version", python]
        chosen = run(*resolve, input="".join(requirements(markers, python)), env=env).stdout
        assert "click==" in chosen
        run(*resolve, "--only-binary", ":all:", input=chosen, env=env)
