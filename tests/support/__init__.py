"""Real servers and devices for the tests and the benchmarks."""
