"""Exporting a run to the formats of `peft`, `adapters` and plain `transformers` (docs/export.md)."""
