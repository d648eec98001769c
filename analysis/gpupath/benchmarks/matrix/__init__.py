"""Matrix work across the memory schemes."""
