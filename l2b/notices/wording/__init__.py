"""What notices say to a person: what happened, and what to do."""
