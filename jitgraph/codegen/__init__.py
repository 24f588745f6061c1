"""From fused programs to machine code."""
