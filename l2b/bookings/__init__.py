"""The ledger of paid orders, and the ways into it."""
