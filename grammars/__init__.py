"""The grammar of the .game language."""
