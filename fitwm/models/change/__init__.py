"""Models of change detection."""

from fitwm.models.change.fixed_capacity import FixedCapacity
from fitwm.models.change.signal_detection import SignalDetection

MODELS = (FixedCapacity(), SignalDetection())
