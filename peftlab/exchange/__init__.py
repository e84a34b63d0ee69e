"""A run in the formats of other libraries: `peft`, `adapters` and plain `transformers` (docs/export.md)."""
