"""A run's effects on disk: written as they happen, read back as a tree, resumed, and replayed as tests.

Every run imports `writer`, `journaling` and `store`, so those three import nothing that is slow.
"""
