"""TensorFlow 1's data model: graphs, operations, tensors, and the scopes that they are built in."""
