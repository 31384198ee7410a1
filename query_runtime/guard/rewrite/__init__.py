"""The edits that make a query exact, and the text that results."""
