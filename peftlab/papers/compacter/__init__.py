"""Compacter: Efficient Low-Rank Hypercomplex Adapter Layers (Karimi Mahabadi et al., 2021)."""

from peftlab.papers.paper import Paper

PAPER = Paper(__name__, arxiv="2106.04647", on_t5=True)
