"""Other vendors' agents as subagents, through the Agent Client Protocol. docs/acp.md is the manual.

backend.py sends the turns for `acp/NAME` to session.py, which picks the agent's session and starts its process.
turn.py holds the agent to the theta while it works. The SDK is loaded only for the first such turn.
"""
