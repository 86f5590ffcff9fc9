"""Backbones, and the scorer that puts heads on one."""
