"""The models that planloop can fetch, their download and conversion, and which suit this machine. Private."""
