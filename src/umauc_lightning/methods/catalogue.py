"""The built-in methods by name, as hyperparameters can hold them."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.counts import Counts
from umauc_lightning.methods.dllp import DLLP
from umauc_lightning.methods.easy_llp import EasyLLP
from umauc_lightning.methods.llp_vat import LLPVAT, LLPVATStar
from umauc_lightning.methods.supervised import Supervised
from umauc_lightning.methods.um_ssc import UmSSC, UmSSCStar
from umauc_lightning.methods.umauc import UmAUC
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.methods.umauc_pairwise import UmAUCPairwise
from umauc_lightning.methods.umauc_plus import UmAUCPlus

BUILT_IN: dict[str, type[Method]] = {
    "umauc": UmAUC,
    "umauc_pairwise": UmAUCPairwise,
    "umauc_adamw": UmAUCAdamW,
    "umauc_plus": UmAUCPlus,
    "um_ssc": UmSSC,
    "um_ssc_star": UmSSCStar,
    "llp_vat": LLPVAT,
    "llp_vat_star": LLPVATStar,
    "dllp": DLLP,
    "easy_llp": EasyLLP,
    "counts": Counts,
    "supervised": Supervised,
}


def build_method(method: str | Mapping[str, Any] | Method) -> Method:
    """From a name, or from a mapping of ``name`` and that method's settings."""
    if isinstance(method, Method):
        return method
    settings = dict(method) if isinstance(method, Mapping) else {"name": method}
    name = settings.pop("name", None)
    if name not in BUILT_IN:
        raise InputError(
            f"method must be one of {', '.join(BUILT_IN)}, or a Method object; got {name!r}. "
            "A method of your own is passed to load_from_checkpoint too."
        )
    try:
        inspect.signature(BUILT_IN[name]).bind(**settings)
    except TypeError as error:
        raise InputError(f"The settings do not fit the method {name}: {error}.") from error
    return BUILT_IN[name](**settings)


def require_multiclass(method: Method, name: str) -> None:
    if not method.multiclass:
        able = ", ".join(own for own, kind in BUILT_IN.items() if kind.multiclass)
        raise InputError(f"{name} cannot learn several classes. These can: {able}.")


def describe_method(method: Method) -> dict[str, Any]:
    """What `build_method` makes a built-in method from again. Any other is only named."""
    for name, kind in BUILT_IN.items():
        if type(method) is kind:
            return {"name": name} | {key: plain(getattr(method, key)) for key in inspect.signature(kind).parameters}
    return {"name": type(method).__qualname__}


def plain(value: Any) -> Any:
    """A checkpoint with a NumPy number in it could not be loaded safely."""
    if type(value) is tuple:
        return tuple(map(plain, value))
    return value.item() if isinstance(value, np.generic) else value
