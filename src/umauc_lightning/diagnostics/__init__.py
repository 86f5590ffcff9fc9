"""Whether columns and models deserve trust: screening, the verdict and the drivers."""
