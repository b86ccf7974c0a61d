"""The subcommands of `l2b`. Each module has `run(options, out)`, and may have `add_arguments(parser)`."""
