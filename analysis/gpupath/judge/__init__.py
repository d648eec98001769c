"""Ceilings, references and verdicts."""
