"""Names for the array types in use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Units: TypeAlias = NDArray[Any]
"""Exact integers: int64, or Python integers in an object array where 64 bits are too few."""
