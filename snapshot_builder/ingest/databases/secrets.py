"""Telling from its name and declared type whether a column looks like a secret."""

import re

# The name must end in the secret, or in how it is kept: password_hash is one, password_changed_at is not.
_KEPT_AS = (
    r"( (hash|hashed|digest|salt|enc|encrypted|crypt|md|sha|bcrypt|plain|text|raw|value|hex|base|key"
    r"|old|new|confirm|confirmation|argon|scrypt|pbkdf|pem|der))*"
)
_CERTAIN = (
    r"\w*(password|passwd|passphrase)(s|hash|salt)?|pass (word|phrase|hash)|passhash"
    r"|pwd|pw|(db|user|admin|smtp|ftp|mail|root) pass|passcode|cvv|cvc"
    r"|ssn|social security (number|no)|(credit |debit )?card (number|no)|pin hash"
    r"|(api|private|secret|access|signing|encryption|auth|session|license|licence) ?keys?"
    r"|(security|secret) answer|(recovery|backup) codes?|(otp|totp|mfa) (seed|code)"
)
# As numbers these are ordinary: grams of salt, a token's position, a flag.
_AS_TEXT = (
    r"(access|auth|api|refresh|session|reset)?token|(access|auth|api|refresh) tokens"
    r"|(client|api|app)?secrets?|salt|credentials|otp|jwt"
)
_FLAG = r"(is|has|had|needs?|must|uses?|requires?|can|should|allow|show|num|count|n) "


def words_of(name: str) -> list[str]:
    """Split snake_case, camelCase and spaced names into lower-case words, without digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def looks_secret(name: str, declared: str) -> bool:
    phrase, declared = " ".join(words_of(name)), declared.lower()
    if re.match(_FLAG, phrase) or re.search("bool|date|time", declared):
        return False
    is_number = re.search("int|real|floa|doub|num|dec", declared)
    secrets = _CERTAIN if is_number else f"{_CERTAIN}|{_AS_TEXT}"
    return re.search(rf"(^| )({secrets}){_KEPT_AS}$", phrase) is not None
