"""Tests of thetas: files that give a run's effects and their outcomes in order. docs/testing.md describes them."""
