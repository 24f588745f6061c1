"""Regular expressions. They are RE2's, as in TensorFlow, so no pattern in a file can take exponential time."""

import functools
import re
from typing import Any

import numpy as np

from jitgraph.ops.strings import define_text_op, each, one_string


@functools.lru_cache(maxsize=256)
def _compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"Invalid pattern: {pattern.decode(errors='replace')}, error: {error}") from None


def _full_match(x: np.ndarray, *, pattern: bytes) -> np.ndarray:
    compiled = _compiled(pattern)
    return each(lambda text: compiled.fullmatch(text) is not None, x)


def _expanded(rewrite: bytes, match: Any) -> bytes:
    r"""`rewrite`, with the groups that `\0` to `\9` stand for."""
    return re.sub(rb"\\([\d\\])", lambda found: b"\\" if found[1] == b"\\" else match[int(found[1])] or b"", rewrite)


def _replace(x: np.ndarray, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> np.ndarray:
    compiled = _compiled(pattern)
    if any(group.isdigit() and int(group) > compiled.groups for group in re.findall(rb"\\(.)", rewrite)):
        return x

    def replaced(text: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for match in compiled.finditer(text):
            start, end = match.span()
            inside_character = start < len(text) and text[start] & 0xC0 == 0x80
            if start == end and ((pieces and start == done) or inside_character):
                continue
            pieces += text[done:start], _expanded(rewrite, match)
            done = end
            if not replace_global:
                break
        return b"".join(pieces) + text[done:]

    return each(replaced, x)


def _replace_fed(x: np.ndarray, pattern: np.ndarray, rewrite: np.ndarray, *, replace_global: bool) -> np.ndarray:
    return _replace(
        x, pattern=one_string("Pattern", pattern), rewrite=one_string("Rewrite", rewrite), replace_global=replace_global
    )


define_text_op("StaticRegexFullMatch(input: string) -> output: bool; pattern: string", _full_match)
define_text_op(
    "RegexFullMatch(input: string, pattern: string) -> output: bool",
    lambda x, pattern: _full_match(x, pattern=one_string("Pattern", pattern)),
)
define_text_op(
    "StaticRegexReplace(input: string) -> output: string; "
    "pattern: string; rewrite: string; replace_global: bool = True",
    _replace,
)
define_text_op(
    "RegexReplace(input: string, pattern: string, rewrite: string) -> output: string; replace_global: bool = True",
    _replace_fed,
)
