"""The fine-tuning methods, one file for each.

Every file has the same three parts, in this order:

1. The paper, its equation, and the meaning and shape of each symbol.
2. A module that computes the equation. It is built from dimensions, and runs alone on plain tensors.
3. The method's options, and a `Method` that attaches such modules to a pretrained model (the backbone).

Shapes use d for the width of the backbone, L for its number of layers, B for the number of examples in a batch,
and T for the number of tokens in an example. Three dots stand for any leading axes, which are usually (B, T).
"""
