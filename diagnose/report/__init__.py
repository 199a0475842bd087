"""Findings to words, lessons and output formats."""
