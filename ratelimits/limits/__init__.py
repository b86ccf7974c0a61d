"""How much they may call: buckets, quotas and search allowances."""
