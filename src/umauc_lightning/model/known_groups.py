"""The groups whose rates a model knows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class KnownGroups:
    """By its name, what each group adds to the log odds of its rows; and the quantiles of the scores with that."""

    offsets: dict[str, float]
    quantiles: list[float]

    def look_up(self, names: Any) -> tuple[np.ndarray, np.ndarray]:
        """(N,) names → each row's offset, which is 0 in an unseen group, and whether its group is known."""
        from umauc_lightning.tables.keys import form_of  # Image models need not wait for pandas.
        from umauc_lightning.tables.text import flat_text, fold_distinct

        codes, keys, _ = fold_distinct(flat_text(names))
        known = self._by_key
        found = np.array([known[key] if key in known else known.get(form_of(key), np.nan) for key in keys], np.float32)
        return np.nan_to_num(found)[codes], ~np.isnan(found)[codes]

    def to_json(self) -> dict[str, Any]:
        return {"names": list(self.offsets), "offsets": list(self.offsets.values()), "quantiles": self.quantiles}

    @cached_property
    def _by_key(self) -> dict[object, float]:
        """Also by a looser form, where only one group has it: 06037 is still itself as 6037."""
        from umauc_lightning.tables.keys import form_of
        from umauc_lightning.tables.text import fold

        forms = list(map(form_of, self.offsets))
        counts = Counter(forms)
        known: dict[object, float] = {fold(name): offset for name, offset in self.offsets.items()}
        pairs = zip(forms, self.offsets.values(), strict=True)
        return known | {form: offset for form, offset in pairs if form and counts[form] == 1}
