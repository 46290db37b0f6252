"""The model backends. They never import tools."""
