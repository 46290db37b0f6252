"""The models that planloop can fetch, and their download and conversion. Private."""
