"""Whole surgeries, for RSD: their layouts, and from those to clips."""
