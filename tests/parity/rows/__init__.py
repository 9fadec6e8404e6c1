"""The parity table: one row for each public operation, or for each of its modes."""

from rows import creation, elementwise, indexing, networks, products, reductions, shapes, vision

ROWS = [
    row
    for family in (creation, elementwise, reductions, shapes, indexing, products, networks, vision)
    for row in family.ROWS
]
