"""Sizes past which input is refused before any work is done."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 10_000
MAX_CATEGORIES = 100_000  # In one column.
