"""The backbone is the pretrained model that a method adapts. This is the only package that knows what is inside one.

It leaves the model a stock `transformers` object, and uses PyTorch's hooks to open *sites* in it: places, the same
in every family of models, where a method can add a function of its own.
"""
