"""Sizes past which input is refused before memory is spent. All lie well above real use."""

MAX_ROWS = 5_000_000
MAX_FILE_BYTES = 2**30
MAX_TRIALS_PER_PERSON = 50_000
MAX_TRIALS_PER_PROBLEM = 10_000
MAX_FEATURES = 32
MAX_SET_SIZE = 32
MAX_PARTICLES = 10_000
MAX_INDUCING_POINTS = 256
