"""Reasons to read a person's estimates with care."""

from fitwm.inference.profile import CapacityEstimate

NOISY_SE = 1.0


def capacity_flags(
    name: str, best: float, estimate: CapacityEstimate, ladder: tuple[int, ...]
) -> list[str]:
    flags = [f"at_bound:{name}"] if best in (ladder[0], ladder[-1]) else []
    if estimate.high == ladder[-1]:
        flags.append("flat_profile" if estimate.low == ladder[0] else "lower_bound_only")
    return flags
