"""Results as people read them: in the terminal, and as Markdown, CSV, LaTeX and HTML."""
