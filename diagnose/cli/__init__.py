"""One module a subcommand. Each imports its work late, so that the others start fast."""
