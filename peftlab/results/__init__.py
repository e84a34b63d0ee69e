"""Run records, their store, statistics, claims and the published numbers. Nothing here imports torch."""

from peftlab.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "runs": "Results",
        "store": "Store stored",
        "merging": "merge_stores",
        "peftlab.papers.verdicts": "claims",
        "peftlab.papers.published": "published",
    },
)
