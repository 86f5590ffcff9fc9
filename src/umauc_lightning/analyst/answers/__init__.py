"""From scores to answers: subgroups' rates, whom to check, and what checked rows show."""
