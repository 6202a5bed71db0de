"""The engine, which runs thetas on a backend: a request in; events, then an outcome, out. It prints and draws nothing.

Start at runner.py. Pi imports backend.py as it starts, so this file imports nothing.
"""
