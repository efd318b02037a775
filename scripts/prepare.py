"""Fetches and compiles the default tracker's networks, after which tracking needs no network."""

import sys

import cocolot

try:
    cocolot.Tracker("CoCoLoT")
except cocolot.CocolotError as error:
    sys.exit(f"cocolot: {error}")
