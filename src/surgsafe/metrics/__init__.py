"""Scores of whole splits, as flat dictionaries."""
