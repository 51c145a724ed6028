"""The one log format: reading, validating and writing it, and replaying it through a game."""
