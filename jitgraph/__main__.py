"""Makes `python -m jitgraph` the same as the `jitgraph` command."""

from jitgraph.cli.main import main

if __name__ == "__main__":
    main()
