"""`theta mcp`: thetas as the tools of an MCP server. docs/mcp.md is the manual.

tools.py declares them, runs.py runs them through client.py, and server.py speaks the protocol with the official SDK.
"""
