"""Finds thetas, keeps them registered as commands, and reports their mistakes early."""
