from theta.conftest import extension, theta

__all__ = ["extension", "theta"]
