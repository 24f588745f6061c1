"""Short spellings of GraphDefs, for files that no constructor would write."""

from google.protobuf import text_format

import jitgraph as tf

FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"


def node(name, op, *inputs, field="node", **attrs):
    parts = [f'input: "{text}"' for text in inputs]
    parts += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f'{field} {{ name: "{name}" op: "{op}" {" ".join(parts)} }}'


def inner(*args, **attrs):
    return node(*args, field="node_def", **attrs)


def placeholder(name="x", **attrs):
    return node(name, "Placeholder", dtype=FLOAT, **attrs)


def function(name, result, *nodes, argument="DT_FLOAT", more=""):
    """A function from `a` to a float `y`."""
    signature = f'name: "{name}" input_arg {{ name: "a" type: {argument} }} output_arg {{ name: "y" type: DT_FLOAT }}'
    return f'function {{ signature {{ {signature} }} {" ".join(nodes)} ret {{ key: "y" value: "{result}" }} {more} }}'


def graph_def(*nodes, functions=(), producer=134):
    text = f"{' '.join(nodes)} library {{ {' '.join(functions)} }} versions {{ producer: {producer} }}"
    return text_format.Parse(text, tf.GraphDef())


def load(*nodes, **options):
    tf.import_graph_def(graph_def(*nodes, **options), name="")
    return tf.get_default_graph()
