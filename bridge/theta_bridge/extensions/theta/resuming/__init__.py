"""Journals in a session: opening and closing them, and continuing a run from one."""
