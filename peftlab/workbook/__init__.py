"""Support for the notebooks: their scale, their runs, their output, and running them without a browser."""
