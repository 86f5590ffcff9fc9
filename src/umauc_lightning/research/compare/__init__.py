"""Tables and figures of finished runs: `umauc compare`, and `umauc report`, its preset for the paper's tables."""
