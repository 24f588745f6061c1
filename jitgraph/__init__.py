"""Runs TensorFlow 1 programs without TensorFlow, by compiling their graphs to native code."""
