"""Measures the component beside its peers. `docs/benchmarks.md` has the method."""
