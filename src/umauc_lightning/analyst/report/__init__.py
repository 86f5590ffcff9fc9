"""The analyst's summaries and pages."""
