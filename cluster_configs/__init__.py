"""Cluster profiles, batch scripts and connecting to a cluster."""
