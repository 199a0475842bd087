"""The `why-local` command, one module a subcommand. Only the one that is asked for loads."""
