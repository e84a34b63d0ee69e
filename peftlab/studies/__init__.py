"""Studies, which are grids of training runs: those of the four papers, or your own.

A study can resume, share a store with others, and run on a cluster.
"""

from peftlab.lazy import exports

__all__, __getattr__ = exports(__name__, {"job": "Job", "runner": "run_study", "peftlab.papers.grids": "grid"})
