"""Says what works here and why not, by trying it."""

TIMEOUT_SECONDS = 30
