"""What the person sees of a run, while it lasts and at its end."""
