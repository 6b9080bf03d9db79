"""Packed weights for PyTorch programs. docs/quantized.md says what each library gets."""
