"""The suite under ReFrame, and resuming it."""
