"""Traces and evals as HTML files that need no network. A run's text is only ever data there, and holds no secret."""
