"""Parallel, resumable jobs: one job protocol, one pool and one provenance record. Studies and ablations use them."""
