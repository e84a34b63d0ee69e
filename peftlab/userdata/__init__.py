"""Reading a user's own file or table as a task (docs/your-data.md). This package does not need torch."""
