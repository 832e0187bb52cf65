"""The array type that audio, features and scores share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
