"""Which text a spreadsheet would run as a formula. CSV files put an apostrophe before such cells."""

FORMULA_START = r"^([\t\r\n]|\s*[=+\-@＝＋－＠])"  # noqa: RUF001
NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
