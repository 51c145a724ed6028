"""Speed, measured beside peers. Run `make bench`, or `make bench ROWS=simulation`."""
