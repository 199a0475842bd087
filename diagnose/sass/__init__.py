"""Listing text to instructions, and what each instruction reads and writes."""
