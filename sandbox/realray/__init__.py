"""Pods as real processes, inside a network namespace that has no route out."""
