"""An array that grows in place, so that a table never needs twice its size to be built."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item", bound=np.generic)


class Column(Generic[Item]):
    def __init__(self, dtype: type[Item]) -> None:
        self._dtype = dtype
        self._bytes = bytearray()

    def extend(self, values: NDArray[Any]) -> None:
        self._bytes += values.astype(self._dtype, copy=False).tobytes()

    def finish(self) -> NDArray[Item]:
        """The values, which the column then lets go of."""
        values, self._bytes = np.frombuffer(self._bytes, self._dtype), bytearray()
        return values
