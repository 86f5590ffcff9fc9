"""Whether columns and models deserve trust: screening, the verdict, the cautions and the drivers."""
