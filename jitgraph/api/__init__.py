"""The `tf.*` namespaces that users call. They only build graphs and call sessions."""
