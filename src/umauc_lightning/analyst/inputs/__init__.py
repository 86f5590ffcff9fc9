"""What the analyst brings: the rows, the order, labels and breakdowns, joined and checked."""
