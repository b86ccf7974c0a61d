"""Import and export as CSV and xlsx."""


class Transferable:
    """For a ModelAdmin whose rows can be imported and exported."""
