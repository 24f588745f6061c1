"""Arguments that TensorFlow renamed, and still takes by either name."""

from typing import Any


def either_spelling(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of whichever of the two arguments was given."""
    if value is not None and old_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{name}'")
    return value if old_value is None else old_value
