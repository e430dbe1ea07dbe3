"""What the tests and the benchmarks share. docs/testing.md shows how to use it."""
