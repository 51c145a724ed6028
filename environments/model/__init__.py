"""The Mesa model, which is a view of the engine."""
