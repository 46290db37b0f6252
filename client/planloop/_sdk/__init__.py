"""The SDK. Its public names are those that `planloop` exports."""
