"""Ranking fits by how well they predict moves that they did not see."""
