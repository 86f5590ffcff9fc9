"""The stand-in for a `UmAUCRanker` in a pickle of an earlier release."""

from typing import Any

from umauc_lightning.analyst.ranker import UmAUCRanker


class Ranker(UmAUCRanker):
    def __setstate__(self, state: dict[str, Any]) -> None:
        """It lacks the later settings. The first release kept no summary."""
        self.__class__ = UmAUCRanker
        fitted = {"summary_": None} if "model_" in state else {}
        self.__setstate__(vars(UmAUCRanker()) | fitted | state)
        if summary := state.get("summary_"):
            self.summary_ = upgrade_summary(summary)


def upgrade_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """From format 2, so that its report can be drawn. It did not say when or from what it was made."""
    effects = {name: [point | {"is_far": False} for point in points] for name, points in summary["effects"].items()}

    def is_clear(column: str) -> bool:
        points = effects.get(column, ())
        return not points or any(abs(point["effect"]) > 1.96 * (point["standard_error"] or 0) for point in points)

    return summary | {
        "format_version": 3,
        "finding": "signal" if summary["verdict"] == "signal" else "not_shown",
        "outcome": None,
        "files": [],
        "date": None,
        "version": None,
        "knows": summary["knows"] | {"directions": [], "chosen_labels": False, "counts": False},
        "drivers": [driver | {"is_clear": is_clear(driver["column"])} for driver in summary["drivers"]],
        "effects": effects,
    }
