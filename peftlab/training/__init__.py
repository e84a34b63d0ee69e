"""One training loop for every method and task, and the runs that it produces.

docs/architecture.md gives the order in which to read these files.
"""
