"""The analyst's commands: each reads files, calls the ranker or a model, and writes."""
