"""Kills, full disks and failed allocations, under the commands that keep state."""
