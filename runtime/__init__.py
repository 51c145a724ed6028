"""What every layer stands on: errors, workers, cached machine code, and result folders."""
