"""Runs a theta with Pi as its host."""
