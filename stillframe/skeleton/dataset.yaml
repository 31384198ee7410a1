# A small contract that works as it is. Put your own names in it, and test each edit with: stillframe check
name: shop
# The zone that the business keeps. Days, windows and cutoffs follow it.
time_zone: UTC
# The local time of each day's snapshot.
daily_cutoff: "00:00"
# The dimensions by which policy.yaml limits users to their own rows, or [] for none.
scope: [customer_id]

# What arrives. Put files in inbox/, and run: stillframe ingest inbox --as-of now --build latest
sources:
  sales:
    # Events are things that happened. For exports of whole tables, write `kind: dumps` and only `fields`.
    kind: events
    files: ["*.csv"]
    # A row that comes again counts once. Rows without an id need `delivery: append` instead.
    id: sale_id
    # A snapshot holds the events strictly before its cutoff.
    time: sold_at
    # With {every: day, first: 2026-01-01}, a missing day stops the build.
    calendar: none
    # Every column of the files is a field, or is listed under `drop`.
    fields:
      sale_id: text
      customer_id: text
      # For local times, write {type: timestamp, format: "%d/%m/%Y %H:%M", zone: Europe/London}.
      sold_at: {type: timestamp, format: iso8601}
      amount: {type: decimal, scale: 2}
      note: {type: text, optional: true}

# What a snapshot holds, and users query.
tables:
  orders:
    grain: one sale
    # A DuckDB SELECT over the sources. Longer SQL goes in tables/orders.sql.
    sql: SELECT * FROM sales
    key: [sale_id]
    # How each dimension reaches the table: a column, {parent: REFERENCE}, public or restricted.
    scope: {customer_id: customer_id}
    columns:
      sale_id: text
      customer_id: text
      sold_at: timestamp_us
      amount: {type: decimal, scale: 2, measure: true}
      note: {type: text, nullable: true}

# Nothing is published while a row breaks a rule.
# rules:
#   amount_is_positive: {description: A sale has a positive amount., table: orders, check: amount > 0}
