"""Worlds with known answers, tiny models and scripted servers, for tests and benchmarks."""
