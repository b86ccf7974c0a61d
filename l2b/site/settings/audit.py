"""The audit log, import and export."""
