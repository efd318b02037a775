"""Stateless networks, loaded once and shared by targets."""
