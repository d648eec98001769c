"""Finds the settings that make a transfer fastest, and confirms them."""
