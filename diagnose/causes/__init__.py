"""Analysis to findings: one module a cause, and the source line and variable to blame."""
