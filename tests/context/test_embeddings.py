"""The optional model: what it adds, what is cached, and life without it."""

from importlib.util import find_spec

import pytest

from query_runtime.ask.ranking import embedder
from tests.context.catalogs import codes, shown
from tests.places import need

DOCTORS = "How many doctors are there?"


@pytest.fixture
def downloads(monkeypatch):
    """A hub that has nothing. It lists the downloads that were tried."""
    need(find_spec("fastembed"), "needs the extra `embeddings`")
    tried = []

    def download(name, *, local_files_only=False, **_):
        tried.extend([] if local_files_only else [name])
        raise OSError("unreachable")

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return tried


@pytest.mark.heavy
def test_meaning_finds_what_words_miss_and_the_catalog_is_embedded_once(own_shop, shop, monkeypatch):
    assert shown(shop, DOCTORS, max_tables=1).tables != ["physicians"]
    first = shown(own_shop(""), DOCTORS, max_tables=1)
    need("no_embeddings" not in codes(first), "needs the extra `embeddings` and its model")
    assert first.tables == ["physicians"]

    embedded, embed = [], embedder.Embedder.embed
    monkeypatch.setattr(
        embedder.Embedder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts)
    )
    project = own_shop("")
    assert shown(project, DOCTORS, max_tables=1) == first
    assert DOCTORS in embedded
    assert not any("rainfall" in text for text in embedded)
    assert shown(project, "库存有多少", max_tables=1).tables == ["k7"]

    (cache,) = (project.state / "embeddings").glob("*.sqlite")
    cache.write_bytes(b"damaged" * 1000)
    assert shown(own_shop(""), DOCTORS, max_tables=1) == first
    assert any("rainfall" in text for text in embedded)


def test_a_failed_download_is_not_tried_again_until_later(own_shop, downloads, monkeypatch):
    for _ in range(2):
        context = shown(own_shop(""), "rainfall", max_tables=1)
        assert (context.tables, codes(context)) == (["weather"], ["no_embeddings"])
    assert len(downloads) == 1
    monkeypatch.setattr(embedder, "RETRY_AFTER_SECONDS", 0)
    shown(own_shop(""), "rainfall", max_tables=1)
    assert len(downloads) == 2


def test_nothing_is_downloaded_unless_needed(own_shop, downloads):
    project = own_shop("")
    assert codes(shown(project, "rainfall")) == []
    assert downloads == []


def test_a_folder_without_a_model_gives_a_notice_without_its_path(own_shop, downloads):
    (notice,) = shown(own_shop('embeddings = "./private"'), "rainfall", max_tables=1).notices
    assert (notice.code, "private" in notice.message, downloads) == ("no_embeddings", False, [])


def test_without_the_extra_the_notice_says_how_to_install_it(own_shop, monkeypatch):
    monkeypatch.setattr(embedder, "find_spec", lambda name: None)
    (notice,) = shown(own_shop(""), "rainfall", max_tables=1).notices
    assert ".[embeddings]" in notice.message
