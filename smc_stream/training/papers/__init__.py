"""The two papers' comparisons, repeated on public data."""
