"""Makes `import tensorflow` and `import tensorflow.x.y` give jitgraph's own modules, not copies of them."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import jitgraph
from jitgraph.api.namespaces import namespaces_in


def install() -> None:
    """Answers every later import of TensorFlow in this process, even if the real one is installed."""
    if not any(isinstance(finder, _TensorFlowAlias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _TensorFlowAlias())


class _TensorFlowAlias:
    """Both the finder and the loader of the names under `tensorflow`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "tensorflow":
            return None
        spec = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.loader_state = _namespace(name)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for a throwaway module: Python would overwrite the `__spec__` of a real one."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        namespace = module.__spec__.loader_state
        # Python asks finders about `a.b` only if `a` looks like a package.
        vars(namespace).setdefault("__path__", [])
        sys.modules[module.__name__] = namespace


def _namespace(name: str) -> ModuleType:
    """Follows the attributes in a dotted name. A miss raises, or later finders would offer internal packages."""
    module = jitgraph
    for attribute in name.split(".")[1:]:
        found = namespaces_in(module).get(attribute)
        if found is None:
            raise ModuleNotFoundError(f"No module named {name!r}: jitgraph does not provide it", name=name)
        module = found
    return module
