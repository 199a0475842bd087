"""The stages in one sequence, spread over the cores."""
