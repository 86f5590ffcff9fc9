"""What `auto` chooses among, and the splits and the rule that choose."""
