"""Bugs planted on purpose, to check that the claims of the book can fail."""
