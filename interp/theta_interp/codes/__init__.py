"""Every diagnostic code, declared once and grouped by topic. The manual's table is made from these."""
# ruff: noqa: F403

from .calls import *
from .control import *
from .discovery import *
from .frontmatter import *
from .imports import *
from .lexical import *
from .names import *
from .queries import *
from .registry import REGISTRY as REGISTRY
from .runtime import *
from .schemas import *
from .syntax import *
from .types import *
