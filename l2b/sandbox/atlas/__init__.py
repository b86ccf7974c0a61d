"""The .do family: JSON posts in the style of Atlas, with failures under HTTP 200."""
