"""Labelled frames, for CVS: their layouts, and from those to batches."""
