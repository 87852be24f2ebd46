"""Fuzzers of what a guest, a peer or a hijacked sentry can send."""
