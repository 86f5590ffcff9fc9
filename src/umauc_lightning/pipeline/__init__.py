"""The steps of `UmAUCRanker.fit`: its arguments, the preparation of the rows, and the summary."""
