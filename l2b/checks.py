"""System checks that name a wrong set-up."""
