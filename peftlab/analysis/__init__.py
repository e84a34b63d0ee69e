"""Probes, which measure a model and return tables, and interventions, which temporarily change what it computes."""
