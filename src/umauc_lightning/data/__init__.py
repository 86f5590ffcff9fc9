"""Typed values → model input: the encoders, and augmentation."""
