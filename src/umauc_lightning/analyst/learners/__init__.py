"""What `auto` chooses among."""
