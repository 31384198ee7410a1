"""Commands that let others in: the HTTP server, its tokens, and MCP."""

import os
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stillframe.cli.display import facts, table
from stillframe.cli.querying import User
from stillframe.cli.session import Reply, project_of

if TYPE_CHECKING:
    from query_runtime.identity.tokens import Token, Tokens

PANEL = "Serve"
app = typer.Typer()
tokens = typer.Typer(help="Create, list and revoke API tokens.")
app.add_typer(tokens, name="tokens", rich_help_panel=PANEL)
_MOST_WORKERS_BY_DEFAULT = 4
_SIGN_IN_DAYS = 0.5


@app.command(rich_help_panel=PANEL)
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Beyond this machine, put TLS in front.")
    ] = "127.0.0.1",
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, metavar="N", help="Processes. By default one a core, up to 4."),
    ] = None,
    sign_in: Annotated[
        list[str] | None,
        typer.Option(metavar="USER", help="Print a link that signs this user in, for 12 hours."),
    ] = None,
) -> int:
    """Serve the HTTP API, the web page and MCP.

    Example: stillframe serve --sign-in auditor
    """
    from stillframe.web import server

    project = project_of(context)
    with server.listen(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        links = {
            user: f"{url}/#token={_create(context, user, _SIGN_IN_DAYS, 'serve --sign-in')[0]}"
            for user in sign_in or ()
        }
        how = [f"Sign in as {user}: {link}" for user, link in links.items()]
        how = how or ["Every caller needs a token: stillframe tokens create USER"]
        context.obj.show(
            Reply(
                {"url": url, "sign_in": links},
                [f"Serving {project.folder} at {url}", *how, "Stop with Ctrl-C."],
            )
        )
        sys.stdout.flush()
        server.serve(project.folder, listener, workers or min(os.cpu_count() or 1, _MOST_WORKERS_BY_DEFAULT))
    return 0


@app.command(rich_help_panel=PANEL)
def mcp(context: typer.Context, user: User) -> int:
    """Serve MCP tools on standard input and output, as one user."""
    import asyncio

    from query_runtime.authorization import known_user
    from stillframe.service.stdio import serve_stdio

    project = project_of(context)
    known_user(project.gateway().policy(), user)
    asyncio.run(serve_stdio(project, user))
    return 0


@tokens.command()
def create(
    context: typer.Context,
    user: Annotated[str, typer.Argument(help="A user of policy.yaml.")],
    days: Annotated[float, typer.Option(min=1e-5, max=3660, metavar="N", help="How long it is valid.")] = 90,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "",
) -> Reply:
    """Create a token. It is shown once, and stored only as a digest."""
    if days != days:
        raise typer.BadParameter("give a number.", param_hint="--days")
    secret, token = _create(context, user, days, label)
    listed = _listed(token)
    told = facts([("Token", secret), ("User", user), ("Id", token.id), ("Expires", listed["expires_at"])])
    return Reply({"token": secret, **listed}, [*told, "", "Keep it now: it cannot be shown again."])


@tokens.command("list")
def list_tokens(context: typer.Context) -> Reply:
    """List the tokens, without their secrets."""
    listed = [_listed(token) for token in _tokens(context).all()]
    rows = [
        [
            each["id"],
            each["user"],
            each["expires_at"],
            "expired" if each["expired"] else "valid",
            each["label"] or "-",
        ]
        for each in listed
    ]
    return Reply({"tokens": listed}, table(["id", "user", "expires", "state", "label"], rows))


@tokens.command()
def revoke(
    context: typer.Context, token: Annotated[str, typer.Argument(help="Its id, or the token itself.")]
) -> Reply:
    """Revoke a token and its browser sessions, from the next request on."""
    gone = _tokens(context).revoke(token)
    return Reply(_listed(gone), [f"Revoked {gone.id} of {gone.user}."])


def _tokens(context: typer.Context) -> "Tokens":
    from query_runtime.identity.tokens import Tokens

    return Tokens(project_of(context).state / "tokens")


def _create(context: typer.Context, user: str, days: float, label: str) -> tuple[str, "Token"]:
    from query_runtime.authorization import known_user
    from query_runtime.trail import printable
    from snapshot_builder.spec.time import now

    known_user(project_of(context).files.policy(), user)
    return _tokens(context).create(user, now() + timedelta(days=days), label=printable(label))


def _listed(token: "Token") -> dict[str, Any]:
    from snapshot_builder.spec.time import now, utc_text

    times = {"created_at": utc_text(token.created_at), "expires_at": utc_text(token.expires_at)}
    return {
        "id": token.id,
        "user": token.user,
        "label": token.label,
        **times,
        "expired": token.expires_at <= now(),
    }
