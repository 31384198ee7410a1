"""What a file can say that a cell is. These words are stored with deliveries, so none may change its meaning.

A cell without a kind is plain text, which the field's settings say how to read.
"""

# An exact number, with a point and no group marks.
NUMBER = "number"
# A binary float, in the fewest digits that tell it from its neighbours.
FLOAT16, FLOAT32, FLOAT64 = "float16", "float32", "float64"
# A date, a time of day or both, in ISO 8601. An instant has Z or an offset.
TIME = "time"

# A worksheet's number, spelt as a float. A colon and the cell's number format follow the word.
SHEET_NUMBER = "sheet_number"
# A worksheet's date, time of day or duration.
SHEET_TIME = "sheet_time"

# A change's string or bytes, as its schema says. Bytes are in base64.
CHANGE_STRING, CHANGE_BYTES = "change_string", "change_bytes"
# A change's JSON string or number, with no schema to say what it encodes.
SCHEMALESS_STRING, SCHEMALESS_NUMBER = "schemaless_string", "schemaless_number"
