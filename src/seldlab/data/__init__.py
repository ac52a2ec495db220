"""Recordings on disk, and how to make more of them."""
