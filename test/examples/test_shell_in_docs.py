"""The shell blocks of each page run, in order, in an empty folder; and its links lead somewhere."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SCRIPTS = {
    name: "".join(re.findall(r"```sh\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL))
    for name, path in PAGES.items()
}
NEEDS = {"rclpy": "ocp up|--ros-args|udp:", "cflib": "udp:", "rotorpy": "rotorpy"}
IN_REAL_TIME = "ocp up|ocp emulate"


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def case(page):
    in_real_time = re.search(IN_REAL_TIME, SCRIPTS[page])
    return pytest.param(page, marks=[pytest.mark.real_time] if in_real_time else [])


@pytest.mark.parametrize("page", [case(page) for page, script in SCRIPTS.items() if script])
def test_the_commands_run(page, tmp_path):
    script = SCRIPTS[page].replace("19850", free_port())
    for library, words in NEEDS.items():
        if re.search(words, script):
            pytest.importorskip(library)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment["ROS_DOMAIN_ID"] = str(int(os.environ["ROS_DOMAIN_ID"]) - 40)  # This process may hold /cf.
    with (tmp_path / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-exc", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            assert shell.wait(timeout=300) == 0, (tmp_path / "output").read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")
    ):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
