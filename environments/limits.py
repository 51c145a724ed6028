"""Sizes past which work is refused, before it takes memory. All are far above real use."""

MAX_PLAYERS = 10_000_000
MAX_LINKS = 50_000_000
# Over all matches of a replicate.
MAX_ROUNDS = 10_000_000
MAX_FILE_BYTES = 2 * 1024**3
MAX_LOG_ROWS = 50_000_000
# Conditions × replicates.
MAX_SWEEP_RUNS = 10_000_000
