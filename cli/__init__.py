"""One module a command. Each parses its options, calls one library function and prints."""
