"""One ament_python package, which pip installs too. package.xml lists the same dependencies for rosdep."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "ocp_ros"
NODES = {
    "controller": "ocp_ros.nodes.controller_node",
    "tuner": "ocp_ros.nodes.tuner_node",
    "recorder": "ocp_ros.nodes.recorder",
    "crazyflie": "ocp_ros.nodes.crazyflie_node",
    "robot_tuner": "ocp_ros.nodes.robot_tuner",
    "bitrate": "ocp_ros.nodes.bitrate",
    "formation": "ocp_ros.nodes.formation",
    "sim": "ocp_sim.node",
}

# Community-built wheels of ROS 2 Jazzy. They must not be mixed with a ROS 2 installation.
MESSAGES = [
    "std-srvs",
    *(f"{kind}-msgs" for kind in ("std", "geometry", "nav", "diagnostic", "trajectory", "sensor")),
]
ROS = ["ros-rclpy==7.1.6", "ros-rmw-fastrtps-cpp==8.4.3", *(f"ros-{name}==5.3.6" for name in MESSAGES)]
HAS_ROS_WHEELS = "sys_platform == 'linux' and platform_machine == 'x86_64'"

setup(
    name=NAME,
    version="0.2.0",
    description="Tune a quadcopter's controller while it flies",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]) + find_packages("sim"),
    package_dir={"ocp_sim": "sim/ocp_sim"},
    # ocp_ros/config links to config/, so that every kind of install finds it beside the code.
    package_data={NAME: ["py.typed", "config/*/*", "flights/assets/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", [str(path) for path in Path().glob("*.xml")]),
        (f"share/{NAME}/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
    ],
    install_requires=[
        "casadi>=3.7",
        "clevercsv>=0.8",
        "joblib>=1.3",
        "matplotlib>=3.6",
        "mcap>=1.6",
        "numpy>=1.26",
        "platformdirs>=2.5",
        "pyyaml>=6",
        "rosbags>=0.10",
        "scipy>=1.11",
        "tqdm>=4.60",
        "uplot-python>=1.1",
        "zstandard>=0.20",
    ],
    extras_require={
        "ros": [f"{wheel}; {HAS_ROS_WHEELS}" for wheel in ROS],
        "crazyflie": ["cflib==0.1.34"],
        "panel": ["pyqtgraph>=0.13.3"],
        # The panel on a machine with no Qt of its own. Later releases of PyQt5-sip crash at start.
        "qt": [f"PyQt5==5.15.11; {HAS_ROS_WHEELS}", f"PyQt5-sip==12.17.0; {HAS_ROS_WHEELS}"],
        "qt6": ["PyQt6"],
        "networked": ["pettingzoo>=1.24"],
        "cluster": ["dask[distributed]"],
        "bench": ["crazyflow; python_version >= '3.11'", "jax", "psutil", "rotorpy"],
        "dev": [
            "dask[distributed]",
            "hypothesis",
            "import-linter",
            "mypy",
            "pettingzoo>=1.24",
            "psutil",
            "pytest",
            "pytest-rerunfailures>=16.7",
            "pytest-xdist",
            "rotorpy",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            "ocp = ocp_ros.cli.main:main",
            *(f"ocp_{name}_node = {module}:main" for name, module in NODES.items()),
        ]
    },
    zip_safe=False,
)
