"""Moves the names of nodes and tensors into and out of a name scope, for importing and exporting."""


def into_scope(name: str, scope: str | None) -> str:
    """`name` below `scope`. The "^" of a control input stays in front."""
    if not scope:
        return name
    mark = "^" if name.startswith("^") else ""
    return f"{mark}{scope.rstrip('/')}/{name.removeprefix('^')}"


def out_of_scope(name: str, scope: str | None) -> str:
    """`name` relative to `scope`, or unchanged if it is not below it."""
    if not scope:
        return name
    mark = "^" if name.startswith("^") else ""
    return mark + name.removeprefix("^").removeprefix(f"{scope.rstrip('/')}/")


def is_in_scope(name: str, scope: str | None) -> bool:
    return not scope or name.removeprefix("^").startswith(f"{scope.rstrip('/')}/")
