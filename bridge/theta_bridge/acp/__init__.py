"""Other vendors' agents as subagents, through the Agent Client Protocol. docs/agents.md is the manual."""
