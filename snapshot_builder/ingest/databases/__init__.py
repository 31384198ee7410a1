"""Reading SQLite and PostgreSQL databases: dumping their tables, and drafting a contract for them."""
