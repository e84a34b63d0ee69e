"""The speed optimisations. None of them changes what is computed, and tests compare each one with the plain code.

`apply.py` switches on the optimisations for a single run, and `fast=False` skips that. The folder `at_once` trains
several runs in one pass. Nothing here has to be read in order to understand a method or the training loop.
"""
