from harness.renewed import project, renewed

__all__ = ["project", "renewed"]
