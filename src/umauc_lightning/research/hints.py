"""What Hydra's refusals leave unsaid."""

from difflib import get_close_matches

from hydra.errors import ConfigCompositionException, MissingConfigException
from omegaconf import DictConfig


def hint_after(error: BaseException | None) -> str | None:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file == "hydra/sweeper/optuna":
        return "The Optuna sweeper needs a package: pip install 'hydra-optuna-sweeper>=1.3,<1.4'"
    if not isinstance(error, ConfigCompositionException):
        return None
    node, key = getattr(error.__cause__, "parent_node", None), getattr(error.__cause__, "key", None)
    if not isinstance(node, DictConfig) or not isinstance(key, str):
        return None
    keys = [str(own) for own in node if own not in ("_target_", "hydra", "name")]
    if close := get_close_matches(key, keys, 1):
        return f"Or did you mean `{close[0]}` for `{key}`?"
    return f"The keys there are {', '.join(keys)}." if keys else None
