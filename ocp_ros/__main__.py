"""`python -m ocp_ros` is `ocp`."""

from ocp_ros.cli.main import main

raise SystemExit(main())
