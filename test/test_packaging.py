"""What must stay in step between setup.py, package.xml, the lock file and the code."""

import re
import runpy
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import ocp_ros

ROOT = Path(__file__).parent.parent


@pytest.fixture
def setup(monkeypatch):
    """The arguments that setup.py passes."""
    arguments = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(pytest.importorskip("setuptools"), "setup", lambda **given: arguments.update(given))
    runpy.run_path("setup.py")
    return arguments


def test_there_is_one_version(setup):
    assert (
        setup["version"] == ElementTree.parse(ROOT / "package.xml").findtext("version") == ocp_ros.__version__
    )


def test_every_source_file_and_shipped_setting_is_packaged(setup):
    for top in (ROOT, ROOT / "sim"):
        folders = {".".join(path.parent.relative_to(top).parts) for path in top.glob("ocp_*/**/*.py")}
        assert folders <= set(setup["packages"])
    shipped = {
        path.resolve()
        for pattern in setup["package_data"]["ocp_ros"]
        for path in ROOT.glob(f"ocp_ros/{pattern}")
    }
    assert {path.resolve() for path in ROOT.glob("config/**/*") if path.is_file()} <= shipped


def test_every_executable_has_its_module(setup):
    for entry in setup["entry_points"]["console_scripts"]:
        assert "def main(" in Path(find_spec(re.split("[ :]", entry)[2]).origin).read_text()


def test_the_lock_file_meets_what_make_installs(setup):
    pins = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    extras = [
        line for name in ("ros", "crazyflie", "panel", "qt", "dev") for line in setup["extras_require"][name]
    ]
    for wanted in map(Requirement, setup["install_requires"] + extras):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted} is not locked: run `make lock`"
        assert all(version in wanted.specifier for version in versions), wanted
