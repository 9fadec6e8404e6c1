"""The parity table: one row for each public operation, or for each of its modes."""

from rows import attention, creation, elementwise, indexing, networks, products, reductions, shapes, vision

ROWS = [
    row
    for family in (creation, elementwise, reductions, shapes, indexing, products, networks, attention, vision)
    for row in family.ROWS
]
