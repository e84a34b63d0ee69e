"""Tables in, matplotlib figures out, with one theme and one colour for each method. No torch."""

from peftlab.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "theme": "stamp",
        "diagrams": "adamix_diagram block_diagram compacter_diagram fusion_diagram",
        "comparisons": "bars score_against_parameters scores",
        "lines": "learning_curves sweep",
        "effects": "verdicts weight_against_effect",
        "tables": "score_table text_table",
        "adapterfusion": "fusion_attention token_attention",
        "compacter": "kronecker ledger",
        "unipelt": "alpha_sensitivity gates",
        "adamix": "landscape merge_against_ensemble",
        "own": "confusion data_overview standings",
        "gallery": "redraw stored_figure",
    },
)
