"""Models of continuous colour recall."""

from fitwm.models.colour.imm import Interference
from fitwm.models.colour.mixtures import Mixture2, Mixture3
from fitwm.models.colour.neural_resource import NeuralResource
from fitwm.models.colour.sdm import SignalDiscrimination
from fitwm.models.colour.slots import Slots, SlotsAveraging
from fitwm.models.colour.svgp.model import Svgp, SvgpEqualWeights, SvgpJoint
from fitwm.models.colour.tcc import TargetConfusability
from fitwm.models.colour.variable_precision import VariablePrecision

MODELS = (
    Svgp(),
    SvgpJoint(),
    SvgpEqualWeights(),
    Mixture2(),
    Mixture3(),
    Slots(),
    SlotsAveraging(),
    VariablePrecision(),
    SignalDiscrimination(),
    Interference(),
    TargetConfusability(),
    NeuralResource(),
)
