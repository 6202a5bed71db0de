"""The Python side of the bridge to Pi, and the extensions that stand on it."""
