"""Grids of runs: planning and launching them, and drawing conclusions from their files."""
