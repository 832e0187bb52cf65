"""Every kind of front end that a model file may name."""

from typing import Annotated

from pydantic import Field

from panthoot_edge.features.boxes import BoxFrontEnd
from panthoot_edge.features.descriptors import DescriptorFrontEnd
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_edge.features.mel import MelFrontEnd
from panthoot_edge.features.waveform import WaveformFrontEnd

AnyFrontEnd = Annotated[
    LogMelFrontEnd | DescriptorFrontEnd | BoxFrontEnd | WaveformFrontEnd | MelFrontEnd, Field(discriminator="kind")
]
