"""A report held against a baseline, a gate or a profile."""
