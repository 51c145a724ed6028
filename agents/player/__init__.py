"""One `Player`, called round by round from a model of your own."""
