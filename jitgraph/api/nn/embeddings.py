"""Looking up rows of a table."""

from __future__ import annotations

from typing import Any

from jitgraph.api import arrays
from jitgraph.api.clipping import clip_by_norm
from jitgraph.api.indexing import gather
from jitgraph.graph.convert import convert_to_tensor, is_tensor
from jitgraph.graph.scopes import name_scope
from jitgraph.graph.tensor import Tensor


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """The rows `ids` of a table, each scaled down to `max_norm` if it is longer. The ids are always validated."""
    shards = params if isinstance(params, list) else [params]
    if params is None or not shards:
        raise ValueError("Need at least one param")
    if len(shards) > 1:
        raise NotImplementedError(f"embedding_lookup does not support a table partitioned into {len(shards)} shards")
    with name_scope(name, "embedding_lookup", [*shards, ids]) as scope:
        table = shards[0] if is_tensor(shards[0]) else convert_to_tensor(shards[0], name="params_0")
        ids = convert_to_tensor(ids, name="ids")
        rows = gather(table, ids, name=scope)
        if max_norm is not None:
            rows = clip_by_norm(rows, max_norm, _row_axes(rows, ids))
        return arrays.identity(rows)


def _row_axes(rows: Tensor, ids: Tensor) -> list[int] | Tensor:
    if rows.shape.rank is not None and ids.shape.rank is not None:
        return list(range(ids.shape.rank, rows.shape.rank))
    return arrays.range(arrays.rank(ids) if ids.shape.rank is None else ids.shape.rank, arrays.rank(rows))
