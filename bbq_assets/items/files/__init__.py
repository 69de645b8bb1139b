"""Users' files as tables, whatever their format."""
