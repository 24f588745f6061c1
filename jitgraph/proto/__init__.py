"""Protocol buffer messages that read and write the same bytes and text as TensorFlow 1.15's."""
