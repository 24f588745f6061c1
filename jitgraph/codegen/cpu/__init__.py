"""The CPU target: kernels, the thread pool, the driver and the entry point."""
