"""One file a pass, each a function from a program to a program. `pipeline.py` lists their order."""
