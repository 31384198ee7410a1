"""From a business question to a verified query. A model proposes; the gateway decides."""
