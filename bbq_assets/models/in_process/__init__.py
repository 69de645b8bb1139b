"""Models that run in this process: `hf/` through transformers, `local/` through CTranslate2, and what they share."""
