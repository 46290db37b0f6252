"""Tools from the MCP servers of the setting `mcp_servers`."""
