"""A model behind an OpenAI-compatible endpoint, asked live or through the Batch API."""

from bbq_assets.models.endpoint.model import EndpointModel, list_models

__all__ = ["EndpointModel", "list_models"]
