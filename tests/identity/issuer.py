"""A small OpenID Connect provider that checks PKCE, and that a test can make misbehave."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def signed(issuer, key=KEY, algorithm="RS256", kid="k1", **changes):
    claims = {"iss": issuer.url, "aud": "stillframe", "sub": "u-17", "exp": time.time() + 60} | changes
    return jwt.encode(
        {name: value for name, value in claims.items() if value is not None}, key, algorithm, {"kid": kid}
    )


def approve(issuer, authorization_url, **claims):
    """Do what a user does at the provider. Return the query that it sends the browser back with."""
    asked, code = dict(parse_qsl(urlsplit(authorization_url).query)), secrets.token_hex()
    issuer.codes[code] = asked, claims
    issuer.secrets.append(code)
    return {"code": code, "state": asked["state"]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        issuer.fetches += 1
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k1"}
        discovery = {
            "issuer": issuer.url,
            "jwks_uri": f"{issuer.url}/keys",
            **{f"{name}_endpoint": f"{issuer.url}/{name}" for name in ("authorization", "token", "userinfo")},
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
        self.reply(
            issuer.status, {"/keys": {"keys": [key]}, "/userinfo": issuer.userinfo}.get(self.path, discovery)
        )

    def do_POST(self):
        issuer = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer.client_credentials = self.headers["Authorization"]
        asked, claims = issuer.codes.pop(form["code"], ({}, {}))
        digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(
            b"="
        )
        if (digest.decode(), form["redirect_uri"]) != (
            asked.get("code_challenge"),
            asked.get("redirect_uri"),
        ):
            return self.reply(400, {"error": "invalid_grant", "error_description": f"No code {form['code']}"})
        of_id = {"aud": asked["client_id"], "nonce": asked.get("nonce"), "iat": int(time.time())}
        tokens = {
            "id_token": signed(issuer, **of_id | claims),
            "access_token": signed(issuer, **{"aud": form.get("resource", "userinfo")} | claims),
        }
        issuer.secrets += tokens.values()
        return self.reply(200, tokens | {"token_type": "Bearer", "expires_in": 60})

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_issuer():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.status, server.fetches = f"http://127.0.0.1:{server.server_port}", 200, 0
        server.codes, server.secrets, server.userinfo = {}, [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
