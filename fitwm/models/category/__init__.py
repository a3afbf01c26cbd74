"""Models of category learning."""

from fitwm.models.category.alcove import Alcove
from fitwm.models.category.atrium import Atrium
from fitwm.models.category.covis import Covis
from fitwm.models.category.gcm import Gcm
from fitwm.models.category.guessing import Guessing
from fitwm.models.category.particles.ideal import IdealBayes
from fitwm.models.category.particles.model import (
    ForgetfulFilter,
    NoRejuvenation,
    NoResampling,
    ParticleFilter,
    SingleParticle,
)
from fitwm.models.category.prototype import Prototype
from fitwm.models.category.rmc import RationalModel
from fitwm.models.category.rulex import Rulex
from fitwm.models.category.sustain import Sustain

MODELS = (
    *(
        ForgetfulFilter(),
        ParticleFilter(),
        SingleParticle(),
        NoResampling(),
        NoRejuvenation(),
        IdealBayes(),
    ),
    *(Alcove(), Gcm(), Sustain(), Prototype(), RationalModel(), Covis()),
    *(Rulex(), Atrium(), Guessing()),
)
