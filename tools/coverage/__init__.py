"""`./dev coverage`: the same suites under each runtime, compared with Linux."""
