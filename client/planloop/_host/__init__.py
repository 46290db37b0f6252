"""The host: what needs the user's folders or shell after the command line has gone."""
