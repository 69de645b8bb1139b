"""A whole cluster on this machine, for `make cluster`, the cluster's tests and its benchmark."""
