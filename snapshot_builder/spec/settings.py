"""A project's settings, from `stillframe.toml`."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError, model_validator

from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.yaml_file import explain, read_text

SETTINGS_FILE = "stillframe.toml"
MIB = 2**20
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Limits(Frozen):
    timeout_seconds: float = Field(
        15, gt=0, le=86_400, description="One deadline for all steps of a request."
    )
    max_rows: int = Field(10_000, ge=1, description="The most rows in a result.")
    max_result_mib: int = Field(16, ge=1, description="The largest result.")
    export_timeout_seconds: float = Field(600, gt=0, le=86_400, description="The deadline of an export.")
    max_export_rows: int = Field(50_000_000, ge=1, description="The most rows in an export.")
    max_export_mib: int = Field(8192, ge=1, description="The largest export, before compression.")
    memory_mib: int = Field(512, ge=16, description="The most memory that one query may use.")
    workers: int = Field(4, ge=1, description="The most queries that run at once.")
    queue: int = Field(64, ge=0, description="The most queries that wait for a worker.")
    extract_cache_mib: int = Field(4096, ge=1, description="The size of the extract cache.")


class Automation(Frozen):
    settle_seconds: float = Field(10, ge=0, description="How long an inbox file must lie unchanged.")
    schedule_delay_minutes: int = Field(60, ge=0, lt=1440, description="How long after a cutoff it is built.")


class Retention(Frozen):
    """What `snapshots prune` keeps. By default, everything."""

    keep_days: int | None = Field(None, ge=0, le=100_000, description="Prune cutoffs that are older.")
    keep_cutoffs: int | None = Field(None, ge=1, description="Prune all but this many of the newest cutoffs.")
    keep_versions: int | None = Field(None, ge=1, description="Prune all but this many versions of a cutoff.")
    keep_month_ends: int | None = Field(
        None, ge=0, description="Keep the ends of this many months, despite keep_days and keep_cutoffs."
    )


class ModelSettings(Frozen):
    """The language model behind `ask`. Without a name there is none, and nothing leaves the machine."""

    name: str | None = Field(None, description="PROVIDER:MODEL or, with `url`, the server's name for it.")
    url: str | None = Field(
        None, description="An OpenAI-compatible address, such as http://localhost:11434/v1."
    )
    api_key_variable: str = Field("STILLFRAME_MODEL_API_KEY", description="Where the key for `url` is.")
    # Below the five minutes after which some browsers give up on a request.
    timeout_seconds: float = Field(240, gt=0, le=86_400, description="For all attempts at one question.")
    # Five calls, each with a long prompt and a reply at its limit.
    max_tokens: int = Field(150_000, ge=1, description="For all prompts and replies of one question.")
    # Just below 16,384, which is the cap of many models.
    max_reply_tokens: int = Field(16_000, ge=1, description="For one reply, with its thinking.")
    attempts: int = Field(3, ge=1, le=3, description="How often a model may propose SQL for one question.")


class ContextSettings(Frozen):
    """What a model is shown of the catalog."""

    max_tables: int = Field(15, ge=1, description="The most tables.")
    max_characters: int = Field(24_000, ge=1000, description="The longest text.")
    embeddings: str = Field(
        "Xenova/all-MiniLM-L6-v2", description='A model on the Hugging Face hub, a folder, or "" for none.'
    )


def is_safe_address(url: str) -> str:
    """Keys that came over plain HTTP could be anyone's."""
    parts = urlsplit(url)
    if parts.scheme != "https" and (parts.scheme != "http" or parts.hostname not in LOOPBACK):
        raise ValueError("Write an address that starts with https://.")
    return url


def _origin(url: str) -> str:
    """Write it as a browser does in `Origin`."""
    parts = urlsplit(url)
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[\w.:\[\]-]+/?", url.lower(), re.ASCII):
        raise ValueError("Write a scheme and a host with no path, such as https://data.example.com.")
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def _scope(name: str) -> str:
    # The characters of RFC 6749, none of which needs quoting in a header.
    if not re.fullmatch(r"[!#-\[\]-~]+", name):
        raise ValueError('Write each scope by itself, such as ["openid", "groups"].')
    return name


_Origin = Annotated[str, AfterValidator(_origin)]
_Scope = Annotated[str, AfterValidator(_scope)]


class Oidc(Frozen):
    """An OpenID Connect provider, whose JWTs the server accepts and at which the page signs in."""

    issuer: Annotated[str, AfterValidator(is_safe_address)]
    audience: str | None = Field(None, min_length=1, description="The `aud` of bearer tokens.")
    jwks_url: Annotated[str, AfterValidator(is_safe_address)] | None = Field(
        None, description="By default, what the issuer's discovery document says."
    )
    claim: str = Field("sub", description="The claim whose value a user lists under `identities`.")
    trust_email: bool = Field(False, description="Take `email` as verified if there is no `email_verified`.")
    client_id: str | None = Field(
        None, min_length=1, description="With it, the page signs in at the provider."
    )
    client_secret_variable: str = Field(
        "STILLFRAME_OIDC_CLIENT_SECRET", description="Where the client's secret is, if it has one."
    )
    scopes: tuple[_Scope, ...] = Field(("openid", "profile", "email"), description="What the page asks for.")
    userinfo: bool = Field(False, description="At sign-in, also take claims from the userinfo endpoint.")
    session_minutes: int | None = Field(
        None, ge=1, le=720, description="By default until the ID token expires, and at most an hour."
    )

    @model_validator(mode="after")
    def _has_a_use(self) -> Self:
        if not (self.audience or self.client_id):
            raise ValueError(
                "Add `audience` to accept bearer tokens, `client_id` to sign the page in, or both."
            )
        return self


class ServerSettings(Frozen):
    url: Annotated[_Origin, AfterValidator(is_safe_address)] | None = Field(
        None, description="Where callers reach the server, such as https://data.example.com."
    )
    max_body_kib: int = Field(1024, ge=1, description="The largest request.")
    requests_per_minute: int = Field(12_000, ge=1, description="For each user, over all worker processes.")
    oidc: Oidc | None = None


class McpSettings(Frozen):
    # One common client takes no more than 25,000.
    max_result_tokens: int = Field(
        24_000, ge=2000, description="For a tool call that gives no limit of its own."
    )
    allowed_origins: tuple[_Origin, ...] = Field((), description="Other origins whose requests are accepted.")
    scopes: tuple[_Scope, ...] = Field((), description="What a client should ask the identity provider for.")


class S3Settings(Frozen):
    """For a store whose address is s3://BUCKET/PREFIX."""

    endpoint: str | None = Field(
        None,
        pattern="^https?://",
        examples=["https://host:port"],
        description="By default AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or AWS.",
    )
    timeout_seconds: float = Field(10, gt=0, le=180, description="How long the store may stay silent.")
    cache_mib: int = Field(8192, ge=0, description="The local copies that a builder keeps between runs.")


class Workers(Frozen):
    """How Dagster spreads a large ingest or build."""

    executor: Literal["multiprocess", "celery"] = "multiprocess"
    broker: str = Field("", repr=False, description="Redis, for Celery. STILLFRAME_BROKER overrides it.")
    events_per_shard: int = Field(50_000_000, ge=1, description="A build of more events fans out.")
    mib_per_ingest_step: float = Field(4096, gt=0, description="An ingest of more files fans out.")
    steps_at_once: int = Field(2, ge=1, description="For the multiprocess executor. Each uses all cores.")
    retries: int = Field(2, ge=0, le=100, description="How often a lost fanned-out step is tried again.")
    lost_after_seconds: float = Field(
        60, ge=2, le=86_400, description="How long Celery's workers, or Redis, may stay silent."
    )
    step_timeout_seconds: float = Field(
        3600, ge=1, le=604_800, description="A Celery worker stops a step that takes longer."
    )


class Settings(Frozen):
    store: str = Field(".stillframe/store", min_length=1, description="A folder, or s3://BUCKET/PREFIX.")
    s3: S3Settings = Field(default_factory=S3Settings)
    workers: Workers = Field(default_factory=Workers)
    limits: Limits = Field(default_factory=Limits)
    automation: Automation = Field(default_factory=Automation)
    retention: Retention = Field(default_factory=Retention)
    model: ModelSettings = Field(default_factory=ModelSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    mcp: McpSettings = Field(default_factory=McpSettings)


def load_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    try:
        data = tomllib.loads(read_text(path, "bad_settings")) if path.exists() else {}
        return Settings.model_validate(data)
    except tomllib.TOMLDecodeError as error:
        raise Invalid("bad_settings", f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        problems = (
            f"{path}, {'.'.join(map(str, keys))}: {text}" for keys, text in explain(error, Settings, data)
        )
        raise Invalid("bad_settings", "\n".join(problems)) from None
