# Only the run's own metrics.csv, which every run writes.
name: csv
