"""The durable, tamper-evident record of every request."""
