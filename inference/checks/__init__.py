"""Setting fitted agents' behaviour beside people's."""
