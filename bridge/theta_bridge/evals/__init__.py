"""Evals: runs of a theta on many cases, their scores, and the reports that compare them."""
