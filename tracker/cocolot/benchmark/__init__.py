"""Timing presets and their peers side by side."""
