"""Functions that turn tables into matplotlib figures, with one theme and one colour for each method.

Nothing here imports torch.
"""

from peftlab.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "theme": "stamp",
        "diagrams": "block_diagram decoder_diagram",
        "method_diagrams": "lora_diagram prefix_diagram",
        "site_diagrams": "adapter_diagram sites_diagram",
        "comparisons": "bars score_against_parameters scores",
        "lines": "learning_curves sweep",
        "line_chart": "labelled_lines",
        "effects": "paired_differences verdicts weight_against_effect",
        "tables": "score_table text_table",
        "user_task": "confusion data_overview standings",
        # The figures below belong to the papers, and are offered here so that a notebook needs one import.
        "peftlab.papers.gallery": "redraw stored_figure",
        "peftlab.papers.adapterfusion.diagram": "fusion_diagram",
        "peftlab.papers.adapterfusion.plots": "fusion_attention token_attention",
        "peftlab.papers.compacter.diagram": "compacter_diagram",
        "peftlab.papers.compacter.plots": "kronecker ledger",
        "peftlab.papers.unipelt.plots": "alpha_sensitivity gate_panels gates",
        "peftlab.papers.adamix.diagram": "adamix_diagram",
        "peftlab.papers.adamix.plots": "merge_against_ensemble",
        "peftlab.papers.adamix.triangles": "landscape",
    },
)
