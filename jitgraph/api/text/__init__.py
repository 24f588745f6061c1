"""Functions on strings, lookup tables and sparse features. The namespaces hand them on."""
