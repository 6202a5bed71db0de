"""Reads and writes other programs' files. docs/data.md has the rules.

A library parses each format. `typed.py` then reads the result as the type says, and `from_wire` makes values of that,
as it does for JSON. Every function raises `DataError`."""

from .csv_text import from_csv, to_csv
from .faults import DataError
from .toml_text import from_toml
from .xml_text import from_xml
from .yaml_text import from_yaml, to_yaml

__all__ = ["DataError", "from_csv", "from_toml", "from_xml", "from_yaml", "to_csv", "to_yaml"]
