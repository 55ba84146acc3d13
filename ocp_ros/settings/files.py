"""Reading users' text and YAML files, with one-line errors and size limits."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.settings.config import flatten
from ocp_ros.settings.errors import InputError, about, suggestion

CONFIG_DIR = Path(__file__).parent.parent / "config"
MAX_YAML_BYTES = 256_000  # Fifty times a flight's settings. PyYAML takes about a second for so much.
MAX_YAML_VALUES = 100_000  # After aliases are expanded: more than that many bytes can hold without them.

Reader = Callable[[Path], dict[str, Any]]


def user_path(name: str | Path) -> Path:
    """Return a path as typed, with `~` expanded. It need not exist, but it must be within reach."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own raises for a name like `~draft.csv`.)
    try:
        (path / "anything").exists()  # Fails for a closed folder too.
    except OSError as error:
        raise InputError(f"cannot reach {path}: {error.strerror}") from None
    return path


def read_lines(path: str | Path, max_bytes: int) -> list[str]:
    """Return a UTF-8 file's lines, without a byte-order mark or line ends."""
    path = user_path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        if (size := path.stat().st_size) > max_bytes:
            raise InputError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}")
        with path.open(encoding="utf-8-sig") as file:
            return [line.removesuffix("\n") for line in file]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[Any, Any]:
    """Return the mapping at the top of a YAML file."""
    # Text copied from a web page or a README brings no-break spaces, and perhaps its fence.
    lines = ["" if line.startswith("```") else line for line in read_lines(path, MAX_YAML_BYTES)]
    try:
        content = yaml.load("\n".join(lines).replace("\u00a0", " "), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "use spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
        raise InputError(f"{path}{line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `name: value` lines")
    values = [content]
    for value in values:  # Aliases can make a small file endless.
        if len(values) > MAX_YAML_VALUES:
            raise InputError(f"{path} expands to more than {MAX_YAML_VALUES:,} values")
        if isinstance(value, (dict, list)):
            values.extend(value.values() if isinstance(value, dict) else value)
    return content


def read_settings(path: str | Path, newest_version: int) -> dict[str, Any]:
    """Return a versioned YAML file's values by dotted name, without its `description`, which is for people.

    A file with no `version` is version 1.
    """
    content = read_yaml(path)
    with about(path):
        values = flatten(content)
    check_version(path, values.pop("version", 1), newest_version)
    values.pop("description", None)
    return values


def check_version(path: str | Path, version: object, newest: int) -> None:
    """Refuse a file in a format that is not known yet."""
    if str(version).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise InputError(f"{path} has format version {version}; this ocp_ros reads up to {newest}")


def over_base(path: Path, values: dict[str, Any], folder: str, read: Reader) -> dict[str, Any]:
    """Return a file's values over those of the built-in file in config/`folder` that its `base` names."""
    if (base := values.pop("base", None)) is None:
        return values
    if str(base).lower() not in (names := built_in_names(folder)):
        raise InputError(f"{path}: base must be one of {', '.join(names)}, not {base!r}")
    return read(locate(base, folder)) | values


def built_in_names(folder: str) -> list[str]:
    """Return the names of the files that ship in config/`folder`."""
    return sorted(path.stem for path in (CONFIG_DIR / folder).glob("*.yaml"))


def locate(name: str | Path, folder: str) -> Path:
    """Return the file for a built-in name in config/`folder`, or for a user's path."""
    names = built_in_names(folder)
    if (word := str(name).lower()) in names:
        return CONFIG_DIR / folder / f"{word}.yaml"
    if not (path := user_path(name)).exists():
        known = f"the {folder} {', '.join(names)}"
        raise InputError(f"{str(name)!r} is neither a file nor one of {known}{suggestion(word, names)}")
    return path
