"""Models of continuous colour recall."""

from fitwm.models.colour.imm import Interference
from fitwm.models.colour.mixtures import Mixture2, Mixture3
from fitwm.models.colour.sdm import SignalDiscrimination
from fitwm.models.colour.slots import Slots, SlotsAveraging
from fitwm.models.colour.svgp.model import Svgp, SvgpEqualWeights
from fitwm.models.colour.variable_precision import VariablePrecision

MODELS = (
    Svgp(),
    SvgpEqualWeights(),
    Mixture2(),
    Mixture3(),
    Slots(),
    SlotsAveraging(),
    VariablePrecision(),
    SignalDiscrimination(),
    Interference(),
)
