"""What tables call methods, data sets and priors, and the order that they come in: the paper's."""

from typing import Any

METHODS = {
    "llp_vat_star": "LLP-VAT*",
    "llp_vat": "LLP-VAT",
    "um_ssc_star": "Um-SSC*",
    "um_ssc": "Um-SSC",
    "umauc": "Um-AUC",
    "umauc_pairwise": "Um-AUC (pairwise)",
    "umauc_adamw": "Um-AUC (AdamW)",
    "umauc_plus": "umauc_plus",
    "dllp": "DLLP",
    "easy_llp": "EasyLLP",
    "supervised": "Supervised",
}
STAR_NOTE = "A method with * knows only the order, and takes the priors to be evenly spread."
DATASETS = {"kmnist": "K-MNIST", "cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}
PRIORS = {"uniform": "D_u", "biased": "D_b", "concentrated": "D_c", "biased_concentrated": "D_bc"}
_ORDER = [*METHODS, *DATASETS, *PRIORS]


def rank(value: Any) -> tuple[int, float, str]:
    """Sorts an absent value first, then numbers, then the paper's names in its order, then all else."""
    if value is None:
        return 0, 0, ""
    if isinstance(value, int | float):
        return 1, value, ""
    return 2, _ORDER.index(value) if value in _ORDER else len(_ORDER), str(value)
