"""A folder for each paper, with its arms, grids, claims, figures and the map to its published numbers.

`paper.py` says what such a folder holds. The files beside it serve all the papers.
"""
