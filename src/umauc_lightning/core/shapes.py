"""Shape checks. Unchecked, (N, 1) broadcasts against (N,) to (N, N), and gives a wrong number without an error."""

from torch import Tensor


def as_vector(name: str, values: Tensor) -> Tensor:
    """(N,) or (N, 1) → (N,). A scalar is one value."""
    if values.ndim == 1:
        return values
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have shape (N,) or (N, 1); got {tuple(values.shape)}.")
    return values.reshape(-1)


def as_paired_vectors(scores: Tensor, name: str, values: Tensor) -> tuple[Tensor, Tensor]:
    """``scores``, and the ``values`` that go with them row by row, both as (N,)."""
    scores, values = as_vector("scores", scores), as_vector(name, values)
    if scores.shape != values.shape:
        raise ValueError(f"scores and {name} must have the same length; got {len(scores)} and {len(values)}.")
    return scores, values


def as_head_columns(scores: Tensor, labels: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """Both as (N, heads). With one head, either may be (N,)."""
    row_shapes = [(heads,), ()] if heads == 1 else [(heads,)]
    same_rows = scores.shape[:1] == labels.shape[:1]
    if not (same_rows and scores.shape[1:] in row_shapes and labels.shape[1:] in row_shapes):
        expected = "(N,) or (N, 1)" if heads == 1 else f"(N, {heads}), a column for each head"
        raise ValueError(
            f"scores and labels must both have shape {expected}; got {tuple(scores.shape)} and {tuple(labels.shape)}."
        )
    return scores.reshape(-1, heads), labels.reshape(-1, heads)
