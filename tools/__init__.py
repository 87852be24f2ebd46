"""What `./dev` runs: the test driver, the linters and the coverage harness."""
