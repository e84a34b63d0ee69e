"""UniPELT: A Unified Framework for Parameter-Efficient Language Model Tuning (Mao et al., 2022)."""

from peftlab.papers.paper import Paper

PAPER = Paper(__name__, arxiv="2110.07577")
