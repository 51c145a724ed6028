"""What is played by whom: designs, groups and structures."""
