"""Deletes a sandbox's temporary folder."""

import os


def remove_folder(path: str) -> None:
    """Deletes a folder, with those in it that were made read-only. No process may still work there."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)
