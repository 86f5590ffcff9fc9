"""A trained model: its encoders, its folder, and scoring."""

from functools import partial

from umauc_lightning.migrations.paths import moved_attribute

__getattr__ = partial(moved_attribute, __name__)
