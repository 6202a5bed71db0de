"""Files that run in a tree's own Python, and never in Theta's."""
