"""Paths for a car among obstacles. `copark_ros.planning.planner.plan` is the way in."""
