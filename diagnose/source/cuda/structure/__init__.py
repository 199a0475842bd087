"""The structure of a translation unit, as plain data that a fix can reason about and edit."""
