"""Results as tables and as pictures in the terminal. Each kind has `table(result, width)`, and some a `sketch`."""
