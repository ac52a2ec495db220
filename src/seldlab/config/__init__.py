"""One typed schema, and how files and overrides are merged into it."""
