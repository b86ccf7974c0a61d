"""What a project uses to put the gate before its own views."""
