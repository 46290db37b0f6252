"""The tools that reach outside the workspace, and the proxy that their traffic goes through."""
