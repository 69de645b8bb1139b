"""Models that run in this process, on CTranslate2. Importing this needs none of the `local` extra."""

from bbq_assets.models.in_process.local.model import LocalModel

__all__ = ["LocalModel"]
