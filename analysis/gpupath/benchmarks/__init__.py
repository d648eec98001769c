"""What is particular to one benchmark: its figures, headlines, advice and tables. `registry` lists the modules.

The papers' rules and the suite also use some of this, and must not load Matplotlib. So such a benchmark is a package
with an empty `__init__`, whose calculations are in a module apart from its figures.
"""
