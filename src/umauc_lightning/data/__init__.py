"""From users' files to bags, and from bags to batches."""
