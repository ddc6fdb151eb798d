"""Trace files in; one event table, its figures, and text, JSON or a page out."""
