"""Look-to-book: measuring it, warning about it, and controlling sustained excess."""
