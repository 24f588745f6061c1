"""The geometry of a window that slides over any number of spatial axes, for convolutions, pools and patches.

Those ops do their work with channels last. `Window.inward` and `Window.outward` lead there from `data_format` and back.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jitgraph.ir import dims
from jitgraph.ir.dims import Dim
from jitgraph.ops.record import Rule, Sizes
from jitgraph.ops.samples import Draw
from jitgraph.ops.sizes import shape_text

T = TypeVar("T")

FORMATS = {2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


class Slide(NamedTuple):
    """The window along one axis. Tap `k` of window `i` is at `i * stride + k * dilation - before`."""

    length: Dim
    taps: int
    stride: int
    dilation: int
    before: Dim
    windows: Dim
    room: tuple[int, int]  # Enough padding, before and after, for every value that `length` may have.


@dataclass(frozen=True)
class Window:
    """What an op's attributes say. Each tuple has an entry for each spatial axis."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[tuple[int, int], ...] | None  # None for SAME.
    taps: tuple[int, ...]  # Empty where a filter decides them.
    channels_first: bool

    @staticmethod
    def parse(
        rank: int,
        strides: Sequence[int],
        padding: bytes,
        data_format: bytes | None = None,
        dilations: Sequence[int] | None = None,
        explicit_paddings: Sequence[int] | None = None,
        ksize: Sequence[int] | None = None,
    ) -> Window:
        """Checks the attributes of an op with `rank` spatial axes. None stands for one that the op lacks."""
        if data_format is not None:
            _check_choice("data_format", data_format, FORMATS[rank])
        _check_choice("padding", padding, ("SAME", "VALID") + ("EXPLICIT",) * (explicit_paddings is not None))
        channels_first = data_format is not None and data_format.startswith(b"NC")

        def spatial(name: str, values: Sequence[Any], neutral: Any) -> tuple[Any, ...]:
            if len(values) != rank + 2:
                raise ValueError(f"The {name} attribute must contain {rank + 2} values, but got: {len(values)}")
            if values[0] != neutral or values[1 if channels_first else -1] != neutral:
                raise ValueError(f"There is no support for {name} in the batch and depth dimensions")
            return tuple(values[2:] if channels_first else values[1:-1])

        def positive(name: str, values: Sequence[int]) -> tuple[int, ...]:
            if min(values, default=1) < 1:
                raise ValueError(f"All {name} must be > 0, but got {min(values)}")
            return spatial(name, values, 1)

        pads = None if padding == b"SAME" else ((0, 0),) * rank
        if padding == b"EXPLICIT":
            pads = spatial("explicit_paddings", _pairs(explicit_paddings or (), rank + 2), (0, 0))
        elif explicit_paddings:
            raise ValueError("explicit_paddings attribute must be empty if the padding attribute is not EXPLICIT")
        return Window(
            positive("strides", strides),
            (1,) * rank if dilations is None else positive("dilations", dilations),
            pads,
            () if ksize is None else positive("ksize", ksize),
            channels_first,
        )

    @property
    def rank(self) -> int:
        return len(self.strides)

    @property
    def inward(self) -> tuple[int, ...]:
        """The order of axes that puts the channels last."""
        return (0, *range(2, self.rank + 2), 1) if self.channels_first else tuple(range(self.rank + 2))

    @property
    def outward(self) -> tuple[int, ...]:
        """The order of axes that undoes `inward`."""
        return (0, self.rank + 1, *range(1, self.rank + 1)) if self.channels_first else self.inward

    def span(self, axis: int, taps: int) -> int:
        """The distance that a window covers."""
        return (taps - 1) * self.dilations[axis] + 1

    def slide(self, axis: int, length: Dim, taps: int, maximum: Callable[[Dim, Dim], Dim] = dims.maximum) -> Slide:
        stride, span = self.strides[axis], self.span(axis, taps)
        if self.pads:
            room = self.pads[axis]
            windows = maximum((length + sum(room) - span) // stride + 1, 0)
            return Slide(length, taps, stride, self.dilations[axis], room[0], windows, room)
        windows = dims.ceildiv(length, stride)
        missing = (windows - 1) * stride + span - length
        if span < stride:
            missing = dims.maximum(missing, 0)
        most = missing if isinstance(missing, int) else span - 1
        before = missing // 2 if most > 1 else 0
        return Slide(length, taps, stride, self.dilations[axis], before, windows, (most // 2, most - most // 2))

    def slack(self, axis: int, length: Dim, taps: int) -> Dim:
        """Negative if a run must fail. TensorFlow lets a window be a little too long, and gives an empty result."""
        if not self.pads:
            return 0
        return length + sum(self.pads[axis]) - self.span(axis, taps) + 2 * self.strides[axis] - 1

    # For shape rules.

    def static_sizes(self, sizes: Sizes) -> tuple[int | None, ...]:
        """A static shape of the rank that the op takes."""
        if sizes is not None and len(sizes) != self.rank + 2:
            raise ValueError(f"Shape must be rank {self.rank + 2} but is rank {len(sizes)}")
        return sizes or (None,) * (self.rank + 2)

    def static_input(self, sizes: Sizes) -> tuple[int | None, ...]:
        return permuted(self.static_sizes(sizes), self.inward)

    def static_output(self, sizes: Sequence[int | None], taps: Sequence[int | None], channels: int | None) -> Sizes:
        """The result's shape in `data_format`, from the input's with channels last."""
        windows = map(self._static_windows, range(self.rank), sizes[1:], taps)
        return permuted((sizes[0], *windows, channels), self.outward)

    def _static_windows(self, axis: int, length: int | None, taps: int | None) -> int | None:
        if length is None:
            return None
        if not self.pads:
            return -(-length // self.strides[axis])
        if taps is None:
            return None
        length, span = length + sum(self.pads[axis]), self.span(axis, taps)
        if length < span:
            raise ValueError(f"Negative dimension size caused by subtracting {span} from {length}")
        return (length - span) // self.strides[axis] + 1

    # For references.

    def check_rank(self, name: str, shape: Sequence[int]) -> None:
        if len(shape) != self.rank + 2:
            raise ValueError(f"{name} must be {self.rank + 2}-dimensional: {shape_text(shape)}")

    def take(self, name: str, x: np.ndarray) -> np.ndarray:
        """An operand with channels last, and wide enough to be summed in."""
        self.check_rank(name, x.shape)
        return x.transpose(self.inward).astype(np.float32 if x.dtype == np.float16 else x.dtype, copy=False)

    def over(self, shape: Sequence[int], taps: Sequence[int]) -> Grid:
        """The windows over an array of this shape, whose channels are last."""
        for axis, (length, size) in enumerate(zip(shape[1:-1], taps)):
            if size < 1:
                raise ValueError("filter must not have zero elements in a spatial dimension")
            if not dims.surely_nonnegative(self.slack(axis, length, size)):
                raise ValueError(
                    f"Computed output size would be negative: [input_size: {length}, "
                    f"effective_filter_size: {self.span(axis, size)}, stride: {self.strides[axis]}]"
                )
        return Grid(shape, list(map(self.slide, range(self.rank), shape[1:], taps)))


class Grid:
    """For references: the windows over one array, visited a tap at a time."""

    def __init__(self, shape: Sequence[int], slides: Sequence[Any]) -> None:
        self._shape = tuple(shape)
        self._slides = slides

    def output_shape(self, channels: int) -> tuple[int, ...]:
        return (self._shape[0], *(slide.windows for slide in self._slides), channels)

    def check_gradient(self, grad: np.ndarray, channels: int) -> None:
        wanted = self.output_shape(channels)
        if grad.shape[0] != wanted[0]:
            raise ValueError(f"input and out_backprop must have the same batch size: {wanted[0]} vs {grad.shape[0]}")
        if grad.shape != wanted:
            sizes = f"actual = {shape_text(grad.shape)}, computed = {shape_text(wanted)}"
            raise ValueError(f"Size of out_backprop doesn't match computed: {sizes}")

    def taps(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(slide.taps) for slide in self._slides))

    def gather(self, x: np.ndarray, fill: Any = 0) -> Iterator[np.ndarray]:
        """For each tap, what it shows of `x` in every window."""
        padded, inside = self._room(fill, x.dtype)
        inside[...] = x
        return (padded[self._under(tap)] for tap in self.taps())

    def scatter(self, shares: Iterator[np.ndarray], dtype: np.dtype) -> np.ndarray:
        """The transpose of `gather`: adds up what each tap of every window hands back."""
        padded, inside = self._room(0, dtype)
        for tap, share in zip(self.taps(), shares):
            padded[self._under(tap)] += share
        return inside

    def _room(self, fill: Any, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        lengths = (slide.length + sum(slide.room) for slide in self._slides)
        padded = np.full((self._shape[0], *lengths, self._shape[-1]), fill, dtype)
        return padded, padded[:, *(slice(slide.before, slide.before + slide.length) for slide in self._slides)]

    def _under(self, tap: tuple[int, ...]) -> tuple[slice, ...]:
        starts = (k * slide.dilation for k, slide in zip(tap, self._slides))
        return slice(None), *(slice(at, at + s.windows * s.stride, s.stride) for at, s in zip(starts, self._slides))


def permuted(values: Sequence[T], order: Sequence[int]) -> tuple[T, ...]:
    return tuple(values[axis] for axis in order)


def windowed(rule: Rule, rank: int, names: Sequence[str]) -> Rule:
    """A record's rule, from one whose first argument is the `Window` that the attributes `names` describe."""

    def with_attrs(*operands: Any, **attrs: Any) -> Any:
        return rule(Window.parse(rank, **attrs), *operands)

    with_attrs.attrs = tuple(names)  # type: ignore[attr-defined]
    return with_attrs


def draw_window(draw: Draw, rank: int, taps: Sequence[int], **attrs: Any) -> tuple[tuple[int, ...], dict[str, Any]]:
    """For samples: the lengths of an input that the window fits, and attributes in addition to those given."""
    attrs.setdefault("padding", draw.choice((b"SAME", b"VALID")))
    attrs.setdefault("strides", [draw.integer(1, 5 - rank) for _ in range(rank)])
    dilations = attrs.get("dilations", (1,) * rank)
    extras = draw.shape(rank, rank, empty=False)
    lengths = tuple((size - 1) * gap + 1 + extra % (12 - 3 * rank) for size, gap, extra in zip(taps, dilations, extras))
    channels_first = draw.integer(0, 3) == 0
    for name in attrs.keys() & {"strides", "dilations", "ksize", "explicit_paddings"}:
        neutral = (0, 0) if name == "explicit_paddings" else (1,)
        attrs[name] = (*neutral, *neutral, *attrs[name]) if channels_first else (*neutral, *attrs[name], *neutral)
    return lengths, attrs | {"data_format": FORMATS[rank][channels_first].encode()}


def _check_choice(name: str, value: bytes, choices: Sequence[str]) -> None:
    if value.decode() not in choices:
        raise ValueError(f"Attr '{name}' passed string '{value.decode()}' not in: {', '.join(choices)}")


def _pairs(amounts: Sequence[int], count: int) -> list[tuple[int, int]]:
    if len(amounts) != 2 * count:
        raise ValueError(f"explicit_paddings attribute must contain {2 * count} values, but got: {len(amounts)}")
    if min(amounts) < 0:
        raise ValueError("All elements of explicit_paddings must be nonnegative")
    return list(zip(amounts[::2], amounts[1::2]))
