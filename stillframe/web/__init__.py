"""The HTTP server: identity, limits and metrics around the service's operations, and the web page."""
