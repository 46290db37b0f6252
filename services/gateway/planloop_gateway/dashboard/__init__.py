"""The dashboard. Its pages only read; their forms go to the HTTP API, so that each action and its role exist once."""
