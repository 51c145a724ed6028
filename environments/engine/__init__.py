"""The array engine that plays a design, round by round."""
