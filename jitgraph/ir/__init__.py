"""The compiler's language: typed SSA primitives over arrays whose sizes may be symbols."""
