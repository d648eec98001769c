"""The result format of docs/results.md: its typed model, the reader and the writer."""
