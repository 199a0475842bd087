"""Change one thing, build again, compare."""
