"""Where pandas is installed pyarrow imports it unasked, which takes longer than a small audit."""

import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("auditcli does without pandas", name=name)


def hide_pandas() -> None:
    """For a process of our own. None in `sys.modules` would not do: pyarrow takes that for the module."""
    sys.meta_path.insert(0, _NoPandas())
