"""Where the researcher's command uses the analyst's wing: its learners, and its reading of tables."""
