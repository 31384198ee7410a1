"""What a column's name suggests that it is. A name only ever picks among things that the data bears out."""

import re

from snapshot_builder.drafting.inference import words

_ID = r"id|uuid|guid|key|pk|code|no|nr|nbr|num|number|ref|reference|sku|isbn|ean|upc|gtin|iban|vin|serial"
_NOT_IDS = r"\w*paid|valid|invalid|void|bid|grid|acid|liquid|solid|hybrid|aid|covid|fluid|rapid|mid|kid|lipid"
_MEASURE = (
    r"amount|amt|price|cost|total|sum|qty|quantity|count|balance|value|fee|tax|rate|weight|revenue|salary|discount"
    r"|freight|score|units|stock|cents|pence"
)
PARTIES = (
    "tenant",
    "customer",
    "client",
    "account",
    "company",
    "seller",
    "merchant",
    "store",
    "shop",
    "user",
)


def phrase(name: str) -> str:
    return " ".join(word for word in words.words_of(name) if not word.isdigit())


def has_word(name: str, pattern: str) -> bool:
    return re.search(rf"(^| )({pattern})( |$)", phrase(name)) is not None


def id_stem(name: str) -> str | None:
    """Return what an identifier identifies, which is empty for a bare `id`, or None if it is none.

    >>> [id_stem(name) for name in ("InvoiceNo", "custid", "id_order", "ID", "paid", "amount")]
    ['invoice', 'cust', 'order', '', None, None]
    """
    spaced = phrase(name.replace("#", " no"))
    if found := re.fullmatch(rf"(?:(.*) )?(?:{_ID})|(?:id|pk|cod) (.*)", spaced):
        return (found[1] or found[2] or "").replace(" ", "")
    glued = re.fullmatch(r"(.+?)(?:id|code|nummer|number)", spaced)
    return glued[1].replace(" ", "") if glued and not has_word(name, _NOT_IDS) else None


def is_id(name: str) -> bool:
    return id_stem(name) is not None


def is_measure(name: str) -> bool:
    return has_word(name, _MEASURE) and not is_id(name)


def is_digit_string(name: str) -> bool:
    return has_word(name, r"zip|zipcode|postal|postcode|postalcode|plz|phone|telephone|tel|fax|version")


def is_line_number(name: str) -> bool:
    pattern = "line|lineno|linenumber|pos|position|seq|sequence|version|revision"
    return has_word(name, pattern) and not is_measure(name) and not has_word(name, "id|key|uuid")


def is_export_time(name: str) -> bool:
    return has_word(name, r"snapshot|export|exported|extract|extracted|as of|asof|loaded|synced|dump|dumped")


def is_planned_time(name: str) -> bool:
    return has_word(
        name,
        r"due|required|expected|estimated|planned|promised|scheduled|expir\w*|until|valid|end|next|deadline|renewal",
    )


def singular(name: str) -> str:
    """Give a name's singular and plural one form, without spaces."""
    return words.singular(phrase(name).replace(" ", ""))
