"""Quality flags, gap filling, smoothing, atmospheric correction and seasons."""
