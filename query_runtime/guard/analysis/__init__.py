"""What can be known of a resolved query: types, lineage and functional dependencies."""
