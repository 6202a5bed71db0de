"""Finds, loads and watches thetas."""
