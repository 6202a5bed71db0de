"""Makes any Python that starts in a tree import the tree's code, where an editable install names the checkout's.

It is copied into each tree, beside a file `origin` with the checkout's path, and PYTHONPATH leads there. This serves
environments that lie outside the checkout, such as Poetry's and conda's. It has to run on old Pythons too.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_root = os.path.normpath(os.path.join(_here, "..", "..", ".."))
with open(os.path.join(_here, "origin"), "rb") as _file:
    _origin = os.fsdecode(_file.read())


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _in_tree(path: str) -> str:
    real = os.path.realpath(path)
    if _is_within(real, _root) or not _is_within(real, _origin):
        return path
    rest = real[len(_origin) :]
    is_installed = "site-packages" in rest or any(_is_within(real, prefix) for prefix in _own_prefixes)
    return path if is_installed else _root + rest


def _redirect() -> None:
    sys.path[:] = [_in_tree(entry) for entry in sys.path]
    mappings = [getattr(finder, "_redirections", {}) for finder in sys.meta_path]  # of `editables`, for Hatch and PDM
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # a finder of setuptools
            mappings.append(getattr(module, "MAPPING", {}))
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(_in_tree, folders)
    for mapping in mappings:
        mapping.update({name: _in_tree(path) for name, path in mapping.items()})


def _run_the_hidden_one() -> None:
    """This file comes before any other `sitecustomize`, which must still run."""
    from importlib.machinery import PathFinder

    others = [entry for entry in sys.path if not entry.endswith(os.path.join(".git", "theta", "python"))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = type(sys)("sitecustomize")
        module.__file__, module.__spec__ = spec.origin, spec
        spec.loader.exec_module(module)


# An environment or an interpreter that lies in the checkout, and has not been copied, is used where it is.
_own_prefixes = [each for each in map(os.path.realpath, (sys.prefix, sys.base_prefix)) if _is_within(each, _origin)]
_redirect()
_run_the_hidden_one()
