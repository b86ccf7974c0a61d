"""What the operations console shows. Its pages are in `l2b.admin`."""
