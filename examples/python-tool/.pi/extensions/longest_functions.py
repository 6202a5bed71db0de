import ast
from pathlib import Path
from typing import Annotated

from theta_pi import ToolError, tool


@tool
def longest_functions(path: Path, count: Annotated[int, "How many to list"] = 3) -> str:
    """Lists the longest functions in a Python file, with their line numbers."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError) as error:
        raise ToolError(f"Cannot measure {path.name}: {error}") from None
    sizes = [
        (node.end_lineno - node.lineno + 1, node.name, node.lineno)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    return "\n".join(f"{name}: {size} lines from line {line}" for size, name, line in sorted(sizes)[::-1][:count])
