"""Bags drawn from labelled data sets. Instance labels live here and nowhere else."""
