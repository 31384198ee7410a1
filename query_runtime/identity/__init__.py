"""Who is calling: API tokens, browser sessions and an identity provider's JWTs."""
