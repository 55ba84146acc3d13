name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  jazzy:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      PIP_BREAK_SYSTEM_PACKAGES: "1"
    steps:
      - uses: actions/checkout@v4
      - name: Install the dependencies
        run: |
          apt-get update && apt-get install -y python3-pip python3-venv
          rosdep update && rosdep install --from-paths . --ignore-src -y
          pip install --ignore-installed mcap rosbags clevercsv uplot-python "numpy<2"
      - name: Build with colcon, and fly
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build
          source install/setup.bash
          ros2 launch ocp_ros sim.launch.py scenario:=detuned duration:=8 out:=launched
          test -f launched/*/report.html
      - name: Test
        run: |
          source /opt/ros/jazzy/setup.bash
          make test
