"""An MCP server for a small lending library. Any MCP client can use it; run.py shows planloop doing so."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("library")
borrowers = {"Middlemarch": None, "Moby-Dick": "Noor", "Persuasion": None}


def catalogued(title: str) -> str:
    for known in borrowers:
        if known.lower() == title.strip().lower():
            return known
    raise ToolError(f"the library has no book called {title}; it has {', '.join(borrowers)}")


@server.tool()
def look_up(title: str) -> str:
    """Tells whether a book is on the shelf, or who has borrowed it."""
    borrower = borrowers[title := catalogued(title)]
    return f"{title} is lent to {borrower}." if borrower else f"{title} is on the shelf."


@server.tool()
def lend(title: str, person: str) -> str:
    """Lends a book to a person."""
    if borrower := borrowers[title := catalogued(title)]:
        raise ToolError(f"{title} is already lent to {borrower}")
    borrowers[title] = person
    return f"{title} is now lent to {person}."


server.run()
