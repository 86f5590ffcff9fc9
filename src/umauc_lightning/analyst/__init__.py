"""From files or data frames to scores and estimates, for people who have groups and no labels."""
