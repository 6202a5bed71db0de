"""Where types meet JSON: the schemas that models see, wire names, and validation."""
