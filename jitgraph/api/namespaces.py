"""Makes the namespaces importable by their public paths, such as `jitgraph.nn` and `jitgraph.compat.v1`."""

import sys
from types import ModuleType


def namespaces_in(module: ModuleType) -> dict[str, ModuleType]:
    """The namespaces directly inside one."""
    modules = {name: value for name, value in vars(module).items() if isinstance(value, ModuleType)}
    return {name: value for name, value in modules.items() if not name.startswith("_") and _is_public(value)}


def _is_public(module: ModuleType) -> bool:
    """Inside a namespace such as `nn`, a package is a namespace too, but a file is only a part of it."""
    name = module.__name__
    is_package = module.__package__ == name
    return name == "jitgraph" or (name.startswith("jitgraph.api.") and (is_package or name.count(".") == 2))


def register(path: str, module: ModuleType) -> None:
    sys.modules.setdefault(path, module)
    for name, inner in namespaces_in(module).items():
        if name not in path.split("."):
            register(f"{path}.{name}", inner)
