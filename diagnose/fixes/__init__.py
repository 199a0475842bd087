"""Fixes: which apply to a finding, and what compiling them shows."""
