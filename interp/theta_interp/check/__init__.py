"""Names, types and every check that needs no run. `Workspace` is the way in."""
