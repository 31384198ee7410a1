"""From a database's change log to its table: messages, their order, snapshots, carried values, state."""
