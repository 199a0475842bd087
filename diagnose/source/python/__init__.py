"""The kernel languages that are written in Python."""
