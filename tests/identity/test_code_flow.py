import base64
import time
from datetime import timedelta

import pytest

from query_runtime.identity.code_flow import Attempt, CodeFlow
from query_runtime.identity.provider import NotSignedIn, Provider
from snapshot_builder.spec.settings import Oidc
from snapshot_builder.spec.time import now
from tests.identity.issuer import OTHER_KEY, approve

CALLBACK = "https://data.example.com/api/sign-in/callback"


def sign_in(issuer, claims=None, reply=None, attempt=None, **settings):
    flow, begun = CodeFlow(Provider(Oidc(issuer=issuer.url, client_id="page", **settings))), Attempt.new()
    given = approve(issuer, flow.authorization_url(begun, CALLBACK, ask_again=False), **claims or {})
    return flow.finish(begun._replace(**attempt or {}), CALLBACK, given | (reply or {}))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"reply": {"state": "another"}}, "`state`"),
        ({"reply": {"iss": "https://other.example.com"}}, "another issuer"),
        ({"reply": {"code": "", "error": "access_denied", "error_description": "No\nway"}}, "'No\\nway'"),
        ({"attempt": {"verifier": "x" * 48}}, "invalid_grant"),
        ({"claims": {"nonce": "another"}}, "nonce"),
        ({"claims": {"nonce": None}}, "nonce"),
        ({"claims": {"aud": "stillframe"}, "audience": "stillframe"}, "audience is 'stillframe'"),
        ({"claims": {"aud": ["page", "other"], "azp": "other"}}, "azp"),
        ({"claims": {"key": OTHER_KEY}}, "Signature"),
        ({"claims": {"exp": 1}}, "expired"),
        ({"claims": {"email": "a@example.com"}, "claim": "email"}, "trust_email"),
        ({"userinfo": True}, "another subject"),
    ],
)
def test_a_faulty_sign_in_fails_with_its_cause_and_no_secret(issuer, fault, cause):
    with pytest.raises(NotSignedIn) as caught:
        sign_in(issuer, **fault)
    assert cause in (logged := caught.value.details["cause"])
    assert not any(secret in logged for secret in issuer.secrets)


def test_a_session_ends_with_the_id_token_unless_declared(issuer):
    for lasting, settings, minutes in ((300, {}, 5), (86_400, {}, 60), (300, {"session_minutes": 480}, 480)):
        until = sign_in(issuer, {"exp": int(time.time()) + lasting}, **settings).until
        assert abs(until - now() - timedelta(minutes=minutes)) < timedelta(seconds=20)


def test_userinfo_adds_claims_and_the_secret_comes_from_the_environment(issuer, monkeypatch):
    monkeypatch.setenv("STILLFRAME_OIDC_CLIENT_SECRET", "s3cret")
    issuer.userinfo = {
        "sub": "u-17",
        "groups": ["support"],
        "tenant": "T2",
        "email": "b@x",
        "email_verified": True,
    }
    claims = sign_in(issuer, {"tenant": "T1", "email": "a@x"}, userinfo=True).claims
    assert (claims["groups"], claims["tenant"], claims.get("email")) == (["support"], "T1", None)
    assert base64.b64decode(issuer.client_credentials.split()[1]) == b"page:s3cret"
