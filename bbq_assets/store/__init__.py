"""The home: its results, frames, reply log, locks, database and exported files."""
