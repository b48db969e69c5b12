"""Large made-up indexes and real server processes, for tests and benchmarks."""
