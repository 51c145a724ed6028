"""One module per kind of result: its public figures, and `page(result)`."""
