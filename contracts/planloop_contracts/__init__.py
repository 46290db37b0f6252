"""The messages that planloop's processes exchange, and the pure rules about them. Private: use `planloop`."""
