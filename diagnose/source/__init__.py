"""The user's source files, behind one interface that each language implements."""
