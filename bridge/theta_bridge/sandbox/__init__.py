"""Confines an agent to its folder, and starts every command so that it ends with Pi. docs/security.md has the rules.

policy.py says what a call may reach, and box.py holds it to that while it lasts. landlock.py and seatbelt.py put the
rules in each system's terms. supervisor/ is the process that starts commands, and processes.py talks to it.
"""

from .box import Sandbox, is_available
from .policy import Policy, SandboxError, derive
from .processes import Process, shell_status, spawn

__all__ = ["Policy", "Process", "Sandbox", "SandboxError", "derive", "is_available", "shell_status", "spawn"]
