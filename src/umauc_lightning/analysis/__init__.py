"""The analyst's steps: checks, the verdict and what drives the score."""
