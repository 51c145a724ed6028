"""Running work on workers, and storing its results."""
