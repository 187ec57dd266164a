"""What the models see of a spectrum or a series."""
