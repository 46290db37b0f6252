"""The gateway: the HTTP API, the dashboard and the webhook. It uses the SDK, like any other client."""
