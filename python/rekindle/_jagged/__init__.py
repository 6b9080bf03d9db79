"""Attention and reductions on torch's jagged tensors, without padding them."""
