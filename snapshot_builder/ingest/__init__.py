"""Reading delivered files, checking them, and adding them to the event log."""
