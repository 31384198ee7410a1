name: orders
description: Invented spare-parts orders. Amounts are without tax, freight or discounts.
time_zone: Asia/Shanghai
daily_cutoff: "09:00"
first_cutoff: 2026-09-08
week_starts: monday
scope: [tenant_id, customer_id]

sources:
  events:
    description: What happened to each order. Files may have any name and come at any time.
    id: event_id
    type: type
    time: occurred_at
    entity: [tenant_id, order_id]
    calendar: none
    fields:
      event_id: text
      type: text
      occurred_at: timestamp
      tenant_id: text
      order_id: text
      customer_id: text
      total_amount_cents: integer
      promised_at: timestamp
      line_id: integer
      ordered_qty: integer
      unit_price_cents: integer
      shipped_qty: {type: integer, min: 1}
    types:
      order_placed: {required: [customer_id, total_amount_cents], optional: [promised_at]}
      line_added: {required: [line_id, ordered_qty, unit_price_cents]}
      line_shipped: {required: [line_id, shipped_qty]}
      delivery_promised: {required: [promised_at]}
      order_cancelled: {}

tables:
  orders:
    description: Orders placed before the cutoff, as they stood then.
    grain: one order
    key: [tenant_id, order_id]
    scope: {tenant_id: tenant_id, customer_id: customer_id}
    columns:
      tenant_id: {type: text, description: The seller. Order and customer ids repeat across tenants.}
      order_id: {type: text, description: The order's number within its tenant.}
      customer_id: {type: text, description: Who placed the order.}
      created_at: {type: timestamp, description: When the order was placed.}
      status:
        type: text
        description: The order's state at the cutoff.
        values:
          open: Not cancelled, with units left to ship.
          shipped: Not cancelled, with nothing left to ship.
          cancelled: Cancelled as a whole, whatever had been shipped.
      total_amount_cents: {type: integer, unit: fen, measure: true, description: The sum of the order's lines.}
      promised_at:
        type: timestamp
        description: The delivery time of the latest promise.
        null_means: No date has been confirmed.

  order_lines:
    description: The lines of each order, with what had been shipped by the cutoff.
    grain: one line of an order
    key: [tenant_id, order_id, line_id]
    scope: {tenant_id: tenant_id, customer_id: {parent: order}}
    references:
      order: {table: orders, columns: [tenant_id, order_id], cardinality: many_to_one}
    columns:
      tenant_id: {type: text, description: The seller.}
      order_id: {type: text, description: The order that the line belongs to.}
      line_id: {type: integer, description: The line's number within its order.}
      ordered_qty: {type: integer, unit: units, measure: true, description: Units ordered.}
      shipped_qty: {type: integer, unit: units, measure: true, description: Units shipped before the cutoff.}
      unit_price_cents: {type: integer, unit: fen/units, description: The price of one unit.}

rules:
  ordered_qty_is_positive:
    description: A line orders at least one unit.
    table: order_lines
    check: ordered_qty > 0
  shipped_within_ordered:
    description: A line never ships more than was ordered.
    table: order_lines
    check: shipped_qty BETWEEN 0 AND ordered_qty
  price_is_not_negative:
    description: A unit price is not negative.
    table: order_lines
    check: unit_price_cents >= 0
  amount_is_not_negative:
    description: An order's amount is not negative.
    table: orders
    check: total_amount_cents >= 0
  line_amount_fits:
    description: Quantity times price fits in 64 bits.
    table: order_lines
    check: ordered_qty::HUGEINT * unit_price_cents <= 9223372036854775807
  order_equals_its_lines:
    description: Every order has a line, and its amount is the sum of its lines.
    table: orders
  event_follows_its_order:
    description: Every event refers to an order that had been placed by its time.
  shipment_follows_its_line:
    description: Every shipment refers to a line that had been added by its time.
  promises_are_unambiguous:
    description: An order does not get two different promises at the same instant.

glossary:
  incomplete:
    synonyms: [unfinished, outstanding]
    meanings:
      awaiting shipment:
        definition: Not cancelled, with units left to ship.
        report: pending_shipments
      not yet received: {definition: Shipped but not yet delivered to the customer., answerable: false}
      not fully paid: {definition: With part of the amount unpaid., answerable: false}
  remaining amount: Units left to ship times their unit price, in fen, for orders that are not cancelled.

units:
  fen: {shown_as: yuan, decimals: 2}
