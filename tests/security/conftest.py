from harness.renewed import project, renewed
from theta.conftest import extension, theta

__all__ = ["extension", "project", "renewed", "theta"]
