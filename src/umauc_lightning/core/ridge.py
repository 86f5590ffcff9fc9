"""Ridge regression through a matrix's principal axes, at a cost that is linear in each of its sides."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

# A matrix with a side this short is solved exactly. Of a larger one, the weakest axes are dropped.
_MOST_AXES = 400
_DRAWS = 200


@dataclass(frozen=True)
class Axes:
    """AᵀA ≈ V·diag(e)·Vᵀ, with the (r,) ``energies`` e and the (D, r) ``vectors`` V."""

    energies: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Axes":
        if matrix.shape[1] <= min(len(matrix), _MOST_AXES):
            energies, vectors = np.linalg.eigh((matrix.T @ matrix).astype(float))
            return cls(energies.clip(min=0), vectors)
        if len(matrix) <= _MOST_AXES:
            _, values, rows = np.linalg.svd(matrix, full_matrices=False)
        else:
            _, values, rows = randomized_svd(matrix.astype(np.float32), _MOST_AXES, n_iter=2, random_state=0)
        return cls(values.astype(float) ** 2, rows.T.astype(float))

    def solve(self, moment: np.ndarray, ridge: float) -> np.ndarray:
        """(AᵀA + ridge·I)⁻¹·moment, for a (D,) moment such as Aᵀy."""
        along = self.vectors.T @ moment
        return self.vectors @ (along / (self.energies + ridge)) + (moment - self.vectors @ along) / ridge

    def log_evidence(self, moment: np.ndarray, spread: float) -> float:
        """log p(y) for y = Aw + N(0, I) and w ~ N(0, spread²·I), less its value at w = 0. ``moment`` is Aᵀy."""
        fit = np.square(self.vectors.T @ moment) / (self.energies + spread**-2)
        return 0.5 * float(np.sum(fit - np.log1p(self.energies * spread**2)))

    def errors(self, spread: float) -> np.ndarray:
        """(draws, D) deviations of w from its posterior mean, under that model."""
        noise = np.random.default_rng(0).standard_normal((_DRAWS, len(self.vectors)))
        learnt = 1 - 1 / np.sqrt(1 + self.energies * spread**2)
        return spread * (noise - (noise @ self.vectors * learnt) @ self.vectors.T)


def ridge_regression(matrix: np.ndarray, target: np.ndarray, ridge: float) -> np.ndarray:
    axes = Axes.of(matrix)
    return axes.vectors @ (axes.vectors.T @ (matrix.T @ target) / (axes.energies + ridge))


def centred(values: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """(K,) or (K, D) observations less their weighted mean, each scaled to a noise of 1. It removes an intercept."""
    return ((values - precision @ values / precision.sum()).T * np.sqrt(precision)).T
