"""The usual tags of the MetaGraphs in a SavedModel."""

GPU = "gpu"
SERVING = "serve"
TPU = "tpu"
TRAINING = "train"
