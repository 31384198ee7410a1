"""From cells to typed events, by the contract."""
