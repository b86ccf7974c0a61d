"""What a partner's developers see."""
