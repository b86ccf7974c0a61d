"""Grouping operations by their paths, since an upstream's name is not for partners."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from l2b.schema.operations import Operation

ATLAS, OTHER, ACCOUNT = "Atlas-style", "Other", "Account"
SAYS_NOTHING = re.compile(r"|api|v?[\d.]+|\*|\{.*}", re.IGNORECASE)


def arranged(operations: Sequence[Operation]) -> list[Operation]:
    """Each in a group, and the groups in the order in which they are read."""
    names = [each.group or _from_path(each) for each in operations]
    sizes = Counter(names)
    grouped = [
        each if each.group else replace(each, group=name if sizes[name] > 1 else OTHER)
        for each, name in zip(operations, names, strict=True)
    ]
    return sorted(grouped, key=lambda each: (each.group == ACCOUNT, each.group == OTHER, each.group.lower()))


def _from_path(operation: Operation) -> str:
    if operation.path.endswith(".do"):
        return ATLAS
    for segment in operation.path.split("/"):
        if not SAYS_NOTHING.fullmatch(segment):
            words = re.sub(r"[-_]", " ", segment[0].upper() + segment[1:])
            return re.sub(r"\bapi\b", "API", words)
    return "XML messages" if operation.endpoint.format == "xml" else OTHER
