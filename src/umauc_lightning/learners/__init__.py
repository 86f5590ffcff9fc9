"""What `auto` chooses among, and the rule that chooses."""
