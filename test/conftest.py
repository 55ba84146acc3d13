"""Set-up for the whole suite: repeatable property tests, a private ROS domain, and outside data."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

HERE = Path(__file__).parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)

pytest_plugins = [f"fixtures.{path.stem}" for path in sorted(HERE.glob("fixtures/*.py"))]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference values, trajectories and real flights that belong to other projects."""
    folder = HERE.parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared/data")
    return folder
