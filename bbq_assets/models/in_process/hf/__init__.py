"""Checkpoints that run in this process, through transformers. Importing this needs none of the `hf` extra."""

from bbq_assets.models.in_process.hf.model import TransformersModel

__all__ = ["TransformersModel"]
