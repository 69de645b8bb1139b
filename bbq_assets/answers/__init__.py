"""From replies to answers: the rules that read them, a reader for the rest, and a person's overrides."""
