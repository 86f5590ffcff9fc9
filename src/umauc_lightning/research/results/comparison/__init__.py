"""Runs, arranged by any keys of their configs."""
