"""What spreadsheets and other programs leave in place of a code, a reference or a secret."""

import re

REFORMATTED = (
    "A spreadsheet has made it the date or number {}. Format the column as text, and enter it again."
)
CAUSES = {
    "rounded": "A spreadsheet has rounded it to {}. Format the column as text, and enter it again.",
    "decimal": "A program has taken it for a number, and made it {}. Save the column as text.",
    "formula": "It is a formula, {}. Save its result instead.",
    "missing": "It is {}, which a program writes where a value is missing. Fill it in.",
}
SIGNS = re.compile(
    r"(?P<rounded>\d(?:[.,]\d+)?[Ee]\+\d\d)"
    r"|(?P<decimal>\d+[.,]00?|[1-9]\d{0,2}(?:,\d{3})+(?:\.00)?)"
    r'|(?P<formula>=(?:"[^"]*(?:"[^"].*)?|[A-Z][A-Z.]*\(.*\)|\$?[A-Z]{1,2}\$?\d{1,7}))'
    r"|(?P<missing>NULL|null|\\N|None|nan|NaN|N/A|n/a|#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!|##+))",
    re.ASCII,
)


class Reformatted(str):
    """A workbook's cell that holds a date, or a number that the sheet shows otherwise."""


def damage_to(written: str, *, is_secret: bool = False) -> str:
    """Its cause and its fix, or "". `written` still has its escapes, so a cell marked as text passes."""
    if isinstance(written, Reformatted):
        problem = REFORMATTED
    elif found := SIGNS.fullmatch(written.strip()):
        problem = f'{CAUSES[str(found.lastgroup)]} If it is right as it is, write it as ="…".'
    else:
        return ""
    return problem.format("(hidden)" if is_secret else f"“{written.strip()[:64]}”")
