"""The lark grammars, shipped inside the package as `diagnose.grammars`."""
