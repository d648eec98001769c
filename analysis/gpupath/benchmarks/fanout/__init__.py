"""One master and its replicas."""
