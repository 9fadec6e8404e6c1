"""The parity table: one row for each public operation, or for each of its modes."""

from importlib import import_module
from pkgutil import iter_modules

ROWS = [row for family in iter_modules(__path__) for row in import_module(f"rows.{family.name}").ROWS]
