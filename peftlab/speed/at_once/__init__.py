"""Training several runs at once, with one frozen backbone, one forward and backward pass, and one optimiser step."""
