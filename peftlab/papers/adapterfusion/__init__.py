"""AdapterFusion: Non-Destructive Task Composition for Transfer Learning (Pfeiffer et al., 2021)."""

from peftlab.papers.paper import Paper

PAPER = Paper(__name__, arxiv="2005.00247")
