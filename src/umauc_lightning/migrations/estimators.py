"""The stand-in for a `UmAUCRanker` in a pickle of an earlier release."""

from typing import Any

from umauc_lightning.analyst.ranker import UmAUCRanker


class Ranker(UmAUCRanker):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """It lacks the later settings. The first release kept no summary."""
        self.__class__ = UmAUCRanker  # type: ignore[assignment]
        fitted = {"summary_": None} if "model_" in state else {}
        self.__setstate__(vars(UmAUCRanker()) | fitted | state)
