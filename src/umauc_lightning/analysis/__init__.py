"""The analyst's commands: each reads files, calls the estimator or a model, and writes."""
