"""The command line, the REPL, tables and plots: the only part that prints."""
