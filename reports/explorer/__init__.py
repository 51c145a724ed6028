"""The browser explorer. `app` and `server` need the `explore` extra."""
