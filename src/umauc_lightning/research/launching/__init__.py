"""Sweeps and tuning, on this machine or on SLURM."""
