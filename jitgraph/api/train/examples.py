"""The messages of training examples, for `tf.train`."""

from jitgraph.proto import messages

BytesList = messages.BytesList
Example = messages.Example
Feature = messages.Feature
FeatureList = messages.FeatureList
FeatureLists = messages.FeatureLists
Features = messages.Features
FloatList = messages.FloatList
Int64List = messages.Int64List
SequenceExample = messages.SequenceExample
