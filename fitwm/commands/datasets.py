"""`datasets`: the public data that can be fitted by name."""

import pandas as pd

from fitwm.tasks.reading.named import list_datasets


def datasets() -> pd.DataFrame:
    """The named public data sets, with the citation that each is owed."""
    return list_datasets()
