"""Remaining surgery duration, and the temporal segmentation that helps to learn it."""
