"""Importing and exporting carriers, rules and bookings as tables, and importing partners' keys."""

from l2b.transfer.bookings import Bookings
from l2b.transfer.configuration import Carriers, Rules
from l2b.transfer.keys import Keys
from l2b.transfer.kind import Kind

KINDS: dict[str, Kind] = {"carriers": Carriers(), "rules": Rules(), "bookings": Bookings(), "keys": Keys()}
