"""Finding thetas, and the settings that say where to look."""

from .registry import error, warning

INVALID_SLASH_NAME = error(
    "load/invalid-slash-name",
    "`{name}` cannot be the name of a command",
    "rename the file with lowercase letters, digits, `-` and `_` only",
)
NON_CANONICAL_EXTENSION = warning(
    "load/non-canonical-extension",
    "this file is ignored, because its extension is not in lower case",
    "rename it to end in `{suffix}`",
)
CASE_COLLISION = warning(
    "load/case-collision",
    "this file's name differs from `{other}` only in case, so it is ignored",
    "rename or remove one of them",
)
CROSS_SOURCE_SHADOW = warning(
    "load/cross-source-shadow", "`/{name}` runs {winner}, which hides this file", "rename or remove one of them"
)
CROSS_FORMAT_COLLISION = error(
    "load/cross-format-collision", "`/{name}` is also claimed by {others}", "rename this file"
)
MISSING_SOURCE = error("load/missing-source", "this path from {origin} does not exist", "correct or remove it")
UNREADABLE_SOURCE = warning(
    "load/unreadable-source", "this path from {origin} cannot be read: {reason}", "check its permissions"
)
WRONG_TYPE_SOURCE = error(
    "load/wrong-type-source", "this path from {origin} is neither a .theta file nor a folder", "correct or remove it"
)
UNREADABLE = warning(
    "load/unreadable", "this file cannot be read: {reason}", "check that it exists, and its permissions"
)
SETTINGS_UNREADABLE = warning(
    "load/settings-unreadable", "these settings cannot be read: {reason}", "check the file's permissions"
)
SETTINGS_INVALID_JSON = warning(
    "load/settings-invalid-json",
    "these settings are not JSON in UTF-8: {reason}",
    "correct the file; until then it counts as empty",
)
SETTINGS_INVALID_ENTRY = error(
    "load/settings-invalid-entry", "`{key}` must be a path in quotes", "correct or remove it"
)
SETTINGS_VALUE_OUT_OF_RANGE = error(
    "load/settings-value-out-of-range", "`{key}` cannot be {value}", "it must be {expected}"
)
SETTINGS_SHADOW = warning("load/settings-shadow", "`{old}` is ignored, because `{new}` is set too", "remove `{old}`")
INVALID_EXTENSION = error(
    "load/invalid-extension", "this file from {origin} does not end in .theta", "correct or remove the entry"
)
MANIFEST_INVALID = error("load/manifest-invalid", "`{key}` must be a list of paths", 'write `"theta": ["./theta"]`')
MANIFEST_ESCAPES_PACKAGE = warning(
    "load/manifest-escapes-package",
    "the entry `{entry}` points outside its package, and is ignored",
    "move the files into the package",
)
DISCOVERY_SLOW = warning(
    "load/discovery-slow",
    "the search for thetas in packages stopped at its limit",
    "raise `theta.{setting}`, or set `theta.scanPackages` to false",
)
