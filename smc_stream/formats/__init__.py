"""Bytes and files to records."""
