"""Models of category learning."""

from fitwm.models.category.alcove import Alcove
from fitwm.models.category.gcm import Gcm
from fitwm.models.category.guessing import Guessing
from fitwm.models.category.particles.ideal import IdealBayes
from fitwm.models.category.particles.model import (
    NoRejuvenation,
    NoResampling,
    ParticleFilter,
    SingleParticle,
)
from fitwm.models.category.sustain import Sustain

MODELS = (
    *(ParticleFilter(), SingleParticle(), NoResampling(), NoRejuvenation(), IdealBayes()),
    *(Alcove(), Gcm(), Sustain(), Guessing()),
)
