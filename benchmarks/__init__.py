"""Run with `make benchmarks`, or name the parts: python -m benchmarks peers shapes."""
