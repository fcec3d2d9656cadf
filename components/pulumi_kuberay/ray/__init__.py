"""Reads Ray through a port-forward to the head: its GCS and its dashboard."""
