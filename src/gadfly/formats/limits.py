"""How large a file may be. Each limit is far above real use, and docs/files.md states them all."""

MIB = 2**20

FILE_BYTES = 8192 * MIB
# Text packs to about a fifth, and the most repetitive real files to a hundredth.
PACKING_RATIO = 500
PACKING_RATIO_FROM_BYTES = 64 * MIB
ROWS = 10_000_000
# One after another. A spreadsheet may save a million.
BLANK_LINES = 2_000_000
COLUMNS = 16_384
ROW_CHARACTERS = 16 * MIB
NESTING = 64
ENCODING_SAMPLE_BYTES = 8 * MIB

# These are held in memory whole.
JSON_DOCUMENT_CHARACTERS = 256 * MIB
WORKBOOK_BYTES = 512 * MIB
DOCUMENT_BYTES = 512 * MIB
SHEET_CELLS = 20_000_000
PARQUET_COLUMN_BYTES = 1024 * MIB
PARQUET_COLUMN_VALUES = 100_000_000
# Parquet stores a repeated value once, so honest files pass the packing ratio sooner.
PARQUET_RATIO_FROM_BYTES = 512 * MIB

LONG_ROW = f"the row is longer than the limit of {ROW_CHARACTERS:,} characters. Shorten or remove it."
DEEP_ROW = f"values are nested more than {NESTING} levels deep, which is the limit. Flatten or remove them."
MANY_ROWS = f"it has more than the limit of {ROWS:,} rows. Split it into several files."
MANY_COLUMNS = f"there are more than the limit of {COLUMNS:,} columns. Remove some."
MANY_CELLS = (
    f"a sheet spans more than the limit of {SHEET_CELLS:,} cells. "
    "Delete stray cells far from the table, or save it as CSV."
)


def too_long(limit: int) -> str:
    if limit == ROW_CHARACTERS:
        return LONG_ROW
    return f"one object is longer than the limit of {limit:,} characters. Use JSON Lines."


def too_large(limit: int, *, unpacked: bool = False) -> str:
    verb = "unpacks to" if unpacked else "holds"
    return f"it {verb} more than the limit of {limit // MIB:,} MiB. Split it into several files."
