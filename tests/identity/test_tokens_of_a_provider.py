import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from query_runtime.identity.provider import NotSignedIn, Provider
from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.settings import Oidc
from tests.identity.issuer import OTHER_KEY, signed
from tests.projects import edit, refused, write
from tests.servers import serving


@pytest.mark.heavy
def test_a_jwt_is_the_user_who_lists_its_identity(built, issuer):
    write(built, "stillframe.toml", f'[server.oidc]\nissuer = "{issuer.url}"\naudience = "stillframe"')
    edit(built, "policy.yaml", "support-t2: {", "support-t2: {identities: [u-17], ")
    with serving(built) as server:
        assert server.call(signed(issuer), "/api/query", {"sql": "SELECT count(*) FROM orders"}).json[
            "rows"
        ] == [[1]]
        assert server.call(signed(issuer, sub="auditor"), "/api/me").code == (403, "unknown_user")
        assert server.call(signed(issuer, OTHER_KEY), "/api/me").status == 401
        cookie = server.call(signed(issuer), "/api/session", {}).headers["Set-Cookie"].split(";")[0]
        session = {"Cookie": cookie, "X-Stillframe-Page": "1"}
        assert server.call(None, "/api/me", headers=session).json["user"] == "support-t2"
        edit(built, "policy.yaml", "u-17", "u-18")
        assert [
            server.call(token, "/api/me", headers=session).status for token in (None, signed(issuer))
        ] == [403, 403]


def test_only_a_sound_jwt_passes(issuer):
    provider = Provider(Oidc(issuer=issuer.url, audience="stillframe"))
    assert provider.verify(signed(issuer))[0] == "u-17"
    for token in (
        signed(issuer, exp=time.time() - 60),
        signed(issuer, exp=None),
        signed(issuer, nbf=time.time() + 600),
        signed(issuer, aud="another"),
        signed(issuer, aud=None),
        signed(issuer, iss=issuer.url[:-1]),
        signed(issuer, sub=None),
        signed(issuer, sub=""),
        signed(issuer, sub="a\nb"),
        signed(issuer, OTHER_KEY),
        signed(issuer, kid="unknown"),
        signed(issuer, None, "none"),
        signed(issuer, "a shared secret of thirty-two bytes", "HS256"),
        signed(issuer, ec.generate_private_key(ec.SECP256R1()), "ES256"),
        "not.a.jwt",
        "",
    ):
        with pytest.raises(NotSignedIn):
            provider.verify(token)
    assert issuer.fetches == 2


def test_an_email_must_be_verified(issuer):
    provider = Provider(
        Oidc(issuer=issuer.url, audience="stillframe", claim="email", jwks_url=f"{issuer.url}/keys")
    )
    assert provider.verify(signed(issuer, email="a@example.com", email_verified=True))[0] == "a@example.com"
    with pytest.raises(NotSignedIn):
        provider.verify(signed(issuer, email="a@example.com"))


@pytest.mark.parametrize(
    ("verified", "trusted", "counts"),
    [
        (None, False, False),
        (None, True, True),
        ("true", False, True),
        (False, True, False),
        ("false", True, False),
    ],
)
def test_an_email_counts_for_rules_only_if_verified_or_trusted(issuer, verified, trusted, counts):
    provider = Provider(Oidc(issuer=issuer.url, audience="stillframe", trust_email=trusted))
    proof = provider.verify(signed(issuer, email="a@example.com", email_verified=verified))
    assert ("email" in proof.claims) == counts


def test_without_an_audience_no_bearer_token_passes(issuer):
    provider = Provider(Oidc(issuer=issuer.url, client_id="page"))
    for audience in ("page", None, [], ""):
        with pytest.raises(NotSignedIn):
            provider.verify(signed(issuer, aud=audience))


def test_a_provider_that_is_down_lets_no_one_in_and_is_not_hammered(issuer):
    provider, issuer.status = (
        Provider(Oidc(issuer=issuer.url, audience="stillframe", jwks_url=f"{issuer.url}/keys")),
        500,
    )
    for _ in range(3):
        with pytest.raises(NotCompleted):
            provider.verify(signed(issuer))
    assert issuer.fetches == 1


def test_settings_that_would_let_the_wrong_caller_in_are_refused(orders):
    edit(orders, "policy.yaml", "{role: support, ", "{role: support, identities: u-1, ")
    with refused("bad_policy", "has 'u-1' too"):
        orders.files.policy()
    write(orders, "stillframe.toml", '[server.oidc]\nissuer = "http://idp.example.com"\naudience = "a"')
    with refused("bad_settings", "https://"):
        type(orders)(orders.folder)
