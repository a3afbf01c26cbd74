"""Sizes past which input is refused before memory is spent. All lie well above real use."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_FILE_BYTES = 2**30
MAX_TRIALS_PER_PERSON = 50_000
MAX_TRIALS_PER_PROBLEM = 10_000
MAX_FEATURES = 32
MAX_SET_SIZE = 32
MAX_PARTICLES = 10_000
MAX_INDUCING_POINTS = 256
MAX_CATEGORIES = 12
MAX_NOMINAL_VALUES = 32
MAX_WORKBOOK_CELLS = 30_000_000

MAX_LEVELS = 50  # of a factor
MAX_COEFFICIENTS = 200  # in one formula
MAX_ITEMS = 1_000  # crossed random effects in one formula
MAX_CURVATURES = 30_000_000  # people, times the square of the coefficients that each one has
