"""A run's effects on disk: written as they happen, read back as a tree, and resumed."""
