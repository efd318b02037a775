"""The correlation filter member."""
