"""The `jitgraph` command."""
