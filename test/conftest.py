"""Set-up for the whole suite: repeatable property tests, a private ROS domain, and outside data."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

HERE = Path(__file__).parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def _claim_domain():
    """Return a ROS domain that no other test process on this machine has, and the lock that holds it."""
    for domain in range(60, 100):
        lock = Path(tempfile.gettempdir(), f"ocp_ros-test-domain-{os.getuid()}-{domain}").open("w")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
        else:
            return domain, lock
    raise RuntimeError("every ROS domain for tests is taken")


_domain, _domain_lock = _claim_domain()
os.environ["ROS_DOMAIN_ID"] = str(_domain)

pytest.register_assert_rewrite("fixtures")  # One of them may import another before pytest does.
pytest_plugins = [f"fixtures.{path.stem}" for path in sorted(HERE.glob("fixtures/*.py"))]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference values, trajectories and real flights that belong to other projects."""
    folder = HERE.parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared/data")
    return folder
