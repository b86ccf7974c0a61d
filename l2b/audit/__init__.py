"""Who changed which configuration."""
