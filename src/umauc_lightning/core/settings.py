"""Settings whose limits are declared in their annotations."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Annotated, Any, TypeVar, get_args, get_origin

from umauc_lightning.errors import require_integer, require_number

Positive = Annotated[float, "(0, inf)"]
NonNegative = Annotated[float, "[0, inf)"]
Count = Annotated[int, 1]
_Class = TypeVar("_Class", bound=type)


def checked(prefix: str = "") -> Callable[[_Class], _Class]:
    """Make a class refuse arguments outside their limits: an interval for a float, the least value for an int.

    >>> @checked("method.")
    ... class Mine:
    ...     def __init__(self, share: Annotated[float, "(0, 1]"] = 0.5, depth: Count = 2): ...
    >>> Mine(share=0)
    Traceback (most recent call last):
    umauc_lightning.errors.InputError: method.share must be a number in (0, 1]; got 0.
    """

    def decorate(cls: Any) -> Any:
        init, parameters = cls.__init__, signature(cls.__init__).parameters

        @wraps(init)
        def checked_init(*args: Any, **kwargs: Any) -> None:
            for name, value in [*zip(parameters, args, strict=False), *kwargs.items()]:
                if name in parameters and get_origin(parameters[name].annotation) is Annotated:
                    kind, limit = get_args(parameters[name].annotation)
                    (require_integer if kind is int else require_number)(prefix + name, value, limit)
            init(*args, **kwargs)

        cls.__init__ = checked_init
        return cls

    return decorate
