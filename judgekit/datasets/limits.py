"""The largest inputs that are read. Each is far above real use, and stops a runaway file early."""

CELL_CHARACTERS = 10_000_000
LINE_CHARACTERS = 100_000_000
JSON_FILE_BYTES = 1_000_000_000
NESTING = 64
COLUMNS = 16_384
WORKBOOK_BYTES = 1_000_000_000
IMAGE_BYTES = 100_000_000
IMAGE_PIXELS = 80_000_000
