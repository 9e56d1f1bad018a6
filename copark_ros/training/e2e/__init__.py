"""Imitation from cameras to waypoints: the `parking_e2e` policy, after ParkingE2E by Li et al. (IROS 2024)."""
