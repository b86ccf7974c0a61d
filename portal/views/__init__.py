"""A module for each part of the portal. `base` has what the pages of a client share."""
