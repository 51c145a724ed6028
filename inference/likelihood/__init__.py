"""One rule run along a log, with given parameters."""
