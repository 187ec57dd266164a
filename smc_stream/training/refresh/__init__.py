"""Model refresh for every host: which examples to keep, when to refit, and whether the new model wins.

Nothing here reads a clock or does I/O, and the libraries that fit models are imported only for a fit.
"""
