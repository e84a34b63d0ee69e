"""A user's own rows: from a file or a table to a task (docs/your-data.md). No torch."""
