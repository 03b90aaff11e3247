"""Sums and maxima over groups of columns, such as the entries of z that each player owns."""

import numpy as np


class Groups:
    def __init__(self, labels: np.ndarray, count: int) -> None:
        self.labels, self.count = labels, count
        self.sizes = np.bincount(labels, minlength=count)
        self._order = np.argsort(labels, kind="stable")
        self._firsts = (np.cumsum(self.sizes) - self.sizes)[self.sizes > 0]
        self._trivial = np.array_equal(labels, np.arange(count))

    def sum(self, values: np.ndarray) -> np.ndarray:
        return self._reduced(np.add, values)

    def max(self, values: np.ndarray) -> np.ndarray:
        return self._reduced(np.maximum, values)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / np.maximum(self.sizes, 1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each group's value, in each of its columns."""
        return values if self._trivial else values[..., self.labels]

    def _reduced(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """An empty group gives 0."""
        if self._trivial:
            return values
        result = np.zeros((*values.shape[:-1], self.count))
        if len(self._firsts):
            result[..., self.sizes > 0] = operation.reduceat(values[..., self._order], self._firsts, axis=-1)
        return result
