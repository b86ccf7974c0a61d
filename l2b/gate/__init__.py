"""The order of checks on a call, written once for the gateway and for embedded views."""
