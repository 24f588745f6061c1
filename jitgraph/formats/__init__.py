"""Bytes on disk: checkpoint bundles, sorted tables and record files. It knows nothing of graphs."""
