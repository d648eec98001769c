"""Curves, tables and advice, for any benchmark."""
