"""One file a method: its loss, its optimiser and what it needs to know."""
