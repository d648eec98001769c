"""What is particular to one benchmark: its figures, headlines and advice."""
