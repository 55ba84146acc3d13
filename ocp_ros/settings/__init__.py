"""How a setting is declared, loaded and checked."""

from ocp_ros.settings.config import Config
from ocp_ros.settings.errors import InputError
from ocp_ros.settings.profiles import load_config
from ocp_ros.settings.setting import Setting

__all__ = ["Config", "InputError", "Setting", "load_config"]
