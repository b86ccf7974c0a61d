"""What has been announced."""
