"""Random numbers, bisection, exp and log in forms that the compiler can inline and vectorise."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fitwm.compiled import bare_step, step

f32 = np.float32
u64 = np.uint64
i64: Any = np.int64  # in compiled code, this is what `int` means

STRIDE = u64(0x9E3779B97F4A7C15)


def draw_key(rng: np.random.Generator) -> np.uint64:
    """The start of a random stream for a kernel; NumPy's generators are slow inside one."""
    return rng.integers(2**64, dtype=u64)


@step
def random_bits(key: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea & Flood, 2014). Advance the key by `STRIDE` between draws."""
    key = (key ^ (key >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> u64(27))) * u64(0x94D049BB133111EB)
    return key ^ (key >> u64(31))


@step
def high_uniform(bits: np.uint64) -> np.float32:
    """A uniform number strictly between 0 and 1, from the top 23 bits."""
    return f32(np.int32(bits >> u64(40)) | np.int32(1)) * f32(2.0**-24)


@step
def low_index(bits: np.uint64, size: int) -> np.uint64:
    """A uniform whole number below `size`, from the low 32 bits."""
    return ((bits & u64(0xFFFFFFFF)) * u64(size)) >> u64(32)


@bare_step
def first_above(ascending: NDArray[np.floating], start: int, end: int, x: np.float32) -> int:
    """The first index in the range whose value exceeds x, or else the last.

    It goes by the sign bit: the compiler turns a comparison into a branch, which would mispredict.
    """
    first, count = start, end - start
    while count > 1:
        half = count >> 1
        first += half & ~i64(f32(x - ascending[u64(first + half - 1)]).view(np.int32) >> 31)
        count -= half
    return first


@step
def exp32(x: np.float32) -> np.float32:
    """exp(x) to about 1e-7 (1 + |x|) relative error, with x held within +-87."""
    power = min(max(x, f32(-87)), f32(87)) * f32(1.4426950408889634)
    whole = np.floor(power + f32(0.5))
    r = (power - whole) * f32(0.6931471805599453)
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * (f32(1 / 6) + r * tail)))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(f32)


@step
def log32(x: np.float32) -> np.float32:
    """log(x) for a normal positive x, to single precision."""
    bits = f32(x).view(np.int32)
    # Split x into 2**power * m with m between sqrt(1/2) and sqrt(2).
    power = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    m = np.int32(bits - np.int32(power << np.int32(23))).view(f32)
    s = (m - f32(1)) / (m + f32(1))
    q = s * s
    series = s * (f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7))))
    return series + f32(power) * f32(0.6931471805599453)


def _count_bits(typing_context: Any, word: Any) -> Any:
    """The number of bits set in a uint64."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


count_bits: Any = intrinsic(_count_bits)
