"""The Theta language. It knows nothing of Pi, JSON-RPC or editors."""
