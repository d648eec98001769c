"""Curves, tables, headlines and advice. Nothing here names a benchmark."""
