"""Benchmarks: Linux, sentry and gVisor side by side. `./dev bench` runs them."""
