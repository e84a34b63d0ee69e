"""AdaMix: Mixture-of-Adaptations for Parameter-efficient Model Tuning (Wang et al., 2022)."""

from peftlab.papers.paper import Paper

PAPER = Paper(__name__, arxiv="2205.12410")
