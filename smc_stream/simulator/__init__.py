"""A simulated farm."""
