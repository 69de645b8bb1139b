"""One file for each asset, with its work and its checks."""
