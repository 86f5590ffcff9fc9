"""Settings whose limits are declared in their annotations."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import signature
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from umauc_lightning.errors import InputError, require_integer, require_number

Positive = Annotated[float, "(0, inf)"]
NonNegative = Annotated[float, "[0, inf)"]
Count = Annotated[int, 1]
_ROUNDING = 1e-3
_Class = TypeVar("_Class", bound=type)


def checked(prefix: str = "") -> Callable[[_Class], _Class]:
    """Make a class refuse arguments that break their annotations, as `require_setting` reads them.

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
                if name in parameters:
                    require_setting(prefix + name, value, parameters[name].annotation)
            init(*args, **kwargs)

        cls.__init__ = checked_init
        return cls

    return decorate


def require_proportions(name: str, bags: Iterable[Iterable[Any]]) -> None:
    """Each bag's shares of the classes."""
    for bag, shares in enumerate(bags):
        for share in shares:
            require_number(f"Each of {name}", share, "[0, 1]")
        if abs(sum(shares) - 1) > _ROUNDING:
            raise InputError(f"Each bag's proportions must sum to 1, but {name} has {sum(shares):g} for bag {bag}.")


def require_setting(name: str, value: object, annotation: Any) -> None:
    """A float has an interval, and an int its least value. ``bool``, ``Literal`` and ``| None`` count too."""
    parts = get_args(annotation)
    if get_origin(annotation) is Annotated:
        (require_integer if parts[0] is int else require_number)(name, value, parts[1])
    elif get_origin(annotation) is Literal and value not in parts:
        raise InputError(f"{name} must be {', '.join(parts[:-1])} or {parts[-1]}; got {value!r}.")
    elif annotation is bool and not isinstance(value, bool):  # To Hydra, `no` is a word, and would pass for true.
        raise InputError(f"{name} must be true or false; got {value!r}.")
    elif parts[1:] == (type(None),) and value is not None:
        require_setting(name, value, parts[0])
