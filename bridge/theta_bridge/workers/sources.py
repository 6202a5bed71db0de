"""A program's source, packed by the caller and checked again by a worker that has none of its files."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from theta_interp.check.builtins import PI_TOOLS, pi_tool
from theta_interp.check.model import Callee, Environment, Module
from theta_interp.check.types import UNKNOWN
from theta_interp.check.workspace import Workspace
from theta_interp.diagnostics import Code
from theta_interp.host import CallSpec
from theta_interp.source import Extent, real_path
from theta_interp.syntax import tree

from .protocol import Sources


def pack(theta: Module, environment: Environment) -> Sources:
    modules = theta.reachable(invokes=True)
    texts = {str(module.path): module.source.text for module in modules}
    return Sources(texts, {str(module.path): _links(module) for module in modules}, list(environment.tools or PI_TOOLS))


def _links(module: Module) -> dict[str, str]:
    callees = [*module.invokes.values(), *(tool.target for tool in module.tools() if isinstance(tool.target, Callee))]
    imports = {str(statement.path.value): str(library.path) for statement, library in module.imports.items()}
    return imports | {callee.written: str(callee.path) for callee in callees}


class PackedWorkspace(Workspace):
    """A workspace of the files that a caller has sent. It reads no file of this machine."""

    def __init__(self, sources: Sources) -> None:
        tools = {name: PI_TOOLS.get(name) or pi_tool(name, "", UNKNOWN) for name in sources.tools}
        super().__init__(Environment(tools, packages=()), self.read)
        self._texts = {_here(path): text for path, text in sources.texts.items()}
        self._links = {_here(path): links for path, links in sources.links.items()}

    def read(self, path: Path) -> bytes:
        if path not in self._texts:
            raise OSError("it was not there when the call was sent to a worker")
        return self._texts[path].encode()

    def adopt(self, spec: CallSpec) -> CallSpec:
        """The spec with its paths as this workspace has them."""
        tools = {name: str(_here(real)) if "/" in real else real for name, real in spec.tools.items()}
        return replace(spec, theta=str(_here(spec.theta)), source=str(_here(spec.source)), tools=tools)

    def library(self, importer: Module, literal: tree.Literal) -> Module | None:
        target = self._links[importer.path].get(str(literal.value))
        return self._declared(_here(target)) if target else super().library(importer, literal)

    def _locate(
        self, module: Module, place: Extent, written: str, suffixes: tuple[str, ...], wrong_suffix: Code
    ) -> Path | None:
        target = self._links[module.path].get(written)
        return _here(target) if target else super()._locate(module, place, written, suffixes, wrong_suffix)


def _here(path: str) -> Path:
    """A caller's path as a workspace here has it, since a folder such as /home may be a link here."""
    return real_path(Path(path))
