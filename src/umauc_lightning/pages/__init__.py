"""What all HTML pages and figures share."""
