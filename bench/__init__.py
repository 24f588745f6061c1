"""Benchmarks. Run `python -m bench.speed` or `python -m bench.programs` in the repository's root.

TensorFlow 1.15 needs Python 3.7, so what runs inside an engine's process keeps to that version:
`apis`, `worker`, `workloads` and `short_programs`.
"""
