"""The embedded page."""
