"""Writes docs/ops.md from the op records: `python -m tools.list_ops`."""

import textwrap
from pathlib import Path

from jitgraph.ops.record import RECORDS, OpRecord

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"

_INTRODUCTION = """\
# Ops

This page is generated from the op records by `python -m tools.list_ops`. A name in *italics* has no gradient rule, so
differentiating through it raises `LookupError`.
"""
_SECTIONS = {
    "Native": "These compile for `bool`, the integer types, `float32` and `float64`. Other types are interpreted.",
    "Host work": "These run in Python by their nature, and strict mode allows them.",
    "Interpreted": "These run on NumPy, between native segments. Strict mode refuses them outside initialisers.",
}


def _section(record: OpRecord) -> str:
    return "Native" if record.lower or record.name == "Placeholder" else "Host work" if record.host else "Interpreted"


def page() -> str:
    parts = [_INTRODUCTION]
    for title, meaning in _SECTIONS.items():
        records = sorted((r for r in RECORDS.values() if _section(r) == title), key=lambda record: record.name)
        names = ", ".join(record.name if record.gradient else f"*{record.name}*" for record in records)
        parts.append(f"## {title} ({len(records)})\n\n{textwrap.fill(meaning, 120)}\n\n{textwrap.fill(names, 120)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
