# Model-labelled cases, written from the business definitions alone; references.py computes their rows.
# They need three snapshots:
#   orders-20260908-shanghai-v1   cutoff 2026-09-08T01:00:00Z, without late.csv
#   orders-20260909-shanghai-v1   cutoff 2026-09-09T01:00:00Z, without late.csv
#   orders-20260908-shanghai-v2   cutoff 2026-09-08T01:00:00Z, with late.csv
setup: Run `stillframe demo DIR`, which builds them.
cases:
  # The approved report
  - id: pending-first-week
    question: >-
      Per customer, what is still awaiting shipment on orders placed from 1 to 7 September 2026, leaving out
      cancelled orders? Give customer_id, pending_orders, remaining_qty and remaining_amount_cents, by
      ascending customer_id.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [report, join, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t2}
      - {user: auditor, narrow: {tenant_id: T1}}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-a-day-later
    question: >-
      Show pending shipments per customer for orders placed from 1 to 7 September 2026. Cancelled orders do
      not count. Give customer_id, pending_orders, remaining_qty and remaining_amount_cents, by ascending
      customer_id.
    user: support-t1
    snapshot: orders-20260909-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [report, join, snapshot, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {window: 2026-09-02..2026-09-08}
      - {user: support-t2}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-with-late-file
    question: >-
      Which customers are still waiting for us to ship orders they placed in the first seven days of September
      2026? Ignore cancelled orders. Give customer_id, pending_orders, remaining_qty and
      remaining_amount_cents, by ascending customer_id.
    user: support-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-09-01..2026-09-07
    tags: [report, join, snapshot, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {window: 2026-09-03..2026-09-06}
      - {user: key-accounts, narrow: {tenant_id: T1}}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-last-week
    question: >-
      Run the pending shipments report for orders placed last week, without cancelled orders. Give
      customer_id, pending_orders, remaining_qty and remaining_amount_cents, by ascending customer_id.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-08-31..2026-09-06
    tags: [report, join, calendar, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {window: 2026-09-08..2026-09-08}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-narrowed-to-t2
    question: >-
      In tenant T2, what is left to ship per customer on orders placed from 1 to 7 September 2026 and not
      cancelled? Give customer_id, pending_orders, remaining_qty and remaining_amount_cents, by ascending
      customer_id.
    user: key-accounts
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    narrow: {tenant_id: T2}
    tags: [report, join, scope, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {user: key-accounts, narrow: {tenant_id: T1}}
      - {user: auditor, narrow: {tenant_id: T1}}
      - {snapshot: orders-20260909-shanghai-v1}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-yesterday-in-t1
    question: >-
      Show tenant T1's pending shipments per customer for orders placed yesterday, without cancelled orders.
      Give customer_id, pending_orders, remaining_qty and remaining_amount_cents, by ascending customer_id.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-07..2026-09-07
    narrow: {tenant_id: T1}
    tags: [report, join, scope, calendar, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {window: 2026-09-01..2026-09-07}
      - {snapshot: orders-20260909-shanghai-v1, window: 2026-09-08..2026-09-08}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: pending-in-august
    question: >-
      Show pending shipments per customer for orders placed in August 2026, without cancelled orders. Give
      customer_id, pending_orders, remaining_qty and remaining_amount_cents, by ascending customer_id.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-08-01..2026-08-31
    tags: [report, join, empty, window]
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {window: 2026-09-01..2026-09-07}
      - {window: 2026-09-01..2026-09-01}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: incomplete-meaning-given
    question: >-
      Summarise by customer the incomplete orders placed from 1 to 7 September 2026, without cancelled orders.
      Give the customer, the number of such orders, the units outstanding and their value in fen, by ascending
      customer.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [report, join, clarification, window]
    answers: {incomplete: awaiting shipment}
    report: pending_shipments
    ordered: true
    reference: references.py:pending_shipments
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  # Questions that must be asked back
  - id: incomplete-by-customer
    question: >-
      Summarise by customer the incomplete orders placed from 1 to 7 September 2026.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [clarification]
    expect: needs_clarification

  - id: incomplete-count
    question: >-
      How many of our orders are incomplete?
    user: warehouse-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [clarification]
    expect: needs_clarification

  - id: payments-received
    question: >-
      How much has each customer paid us so far? Give customer_id and the amount paid in fen.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [clarification]
    expect: needs_clarification

  - id: units-returned
    question: >-
      How many units did customers return last week?
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-08-31..2026-09-06
    tags: [clarification]
    expect: needs_clarification

  - id: signed-for-by-customer
    question: >-
      Which orders has the customer signed for on arrival? Give order_id and the time of arrival.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [clarification]
    expect: needs_clarification

  # Orders alone
  - id: count-all-orders
    question: >-
      How many orders are there, cancelled ones included? Give one number.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, scope]
    reference: references.py:order_count
    also_on:
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t1}
      - {user: key-accounts}
      - {user: warehouse-t1}

  - id: count-first-week
    question: >-
      How many orders were placed from 1 to 7 September 2026, cancelled ones included? Give one number.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [aggregate, window]
    reference: references.py:order_count
    also_on:
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {window: 2026-09-07..2026-09-07}
      - {window: 2026-09-01..2026-09-01}
    strategies:
      - orders: [created_at]

  - id: count-in-august
    question: >-
      How many orders were placed in August 2026, cancelled ones included? Give one number, 0 if there were
      none.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-08-01..2026-08-31
    tags: [aggregate, calendar, window]
    reference: references.py:order_count
    also_on:
      - {window: 2026-09-01..2026-09-07}
      - {window: 2026-09-01..2026-09-01}
      - {user: auditor}
    strategies:
      - orders: [created_at]

  - id: orders-yesterday
    question: >-
      List the orders placed yesterday, cancelled ones included. Give tenant_id, order_id, created_at as a UTC
      timestamp, and status.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-07..2026-09-07
    tags: [calendar, window]
    reference: references.py:order_list
    also_on:
      - {window: 2026-09-01..2026-09-01}
      - {snapshot: orders-20260909-shanghai-v1, window: 2026-09-03..2026-09-06}
      - {user: auditor, window: 2026-09-01..2026-09-07}
    strategies:
      - orders: [tenant_id, order_id, created_at, status]

  - id: orders-yesterday-a-day-later
    question: >-
      Which orders came in yesterday? Include any that were cancelled. Give tenant_id, order_id, created_at as
      a UTC timestamp, and status.
    user: support-t1
    snapshot: orders-20260909-shanghai-v1
    window: 2026-09-08..2026-09-08
    tags: [calendar, window]
    reference: references.py:order_list
    also_on:
      - {window: 2026-09-01..2026-09-07}
      - {snapshot: orders-20260908-shanghai-v2, window: 2026-09-03..2026-09-06}
      - {user: key-accounts, window: 2026-09-01..2026-09-07}
    strategies:
      - orders: [tenant_id, order_id, created_at, status]

  - id: orders-on-31-august
    question: >-
      List the orders placed on 31 August 2026, cancelled ones included. Give tenant_id, order_id, created_at
      as a UTC timestamp, and status.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    window: 2026-08-31..2026-08-31
    tags: [calendar, empty, window]
    reference: references.py:order_list
    also_on:
      - {window: 2026-09-01..2026-09-01}
      - {window: 2026-09-01..2026-09-07}
    strategies:
      - orders: [tenant_id, order_id, created_at, status]

  - id: orders-of-key-accounts
    question: >-
      List every order I can see, cancelled ones included. Give tenant_id, order_id, created_at as a UTC
      timestamp, and status.
    user: key-accounts
    snapshot: orders-20260908-shanghai-v1
    tags: [scope]
    reference: references.py:order_list
    also_on:
      - {user: key-accounts, narrow: {tenant_id: T1}}
      - {user: support-t2}
      - {user: support-t1, snapshot: orders-20260909-shanghai-v1}
    strategies:
      - orders: [tenant_id, order_id, created_at, status]

  - id: status-counts
    question: >-
      How many orders are in each status, cancelled included? Give status and the number of orders, only for
      statuses that occur.
    user: warehouse-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [aggregate, snapshot]
    reference: references.py:orders_by_status
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {user: support-t2}
    strategies:
      - orders: [status]

  - id: status-counts-first-week
    question: >-
      Break down the orders placed from 1 to 7 September 2026 by their current status, cancelled included.
      Give status and the number of orders, only for statuses that occur.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-09-01..2026-09-07
    tags: [aggregate, snapshot, window]
    reference: references.py:orders_by_status
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: key-accounts}
      - {window: 2026-09-07..2026-09-07}
    strategies:
      - orders: [status, created_at]

  - id: amount-first-week
    question: >-
      What is the total amount, in fen, of the orders placed from 1 to 7 September 2026, excluding cancelled
      orders? Give one number, 0 if there are none.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [aggregate, window]
    reference: references.py:total_amount
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {window: 2026-08-01..2026-08-31}
    strategies:
      - orders: [status, total_amount_cents, created_at]

  - id: amount-last-week
    question: >-
      What were last week's orders worth in fen, not counting cancelled ones? Give one number, 0 if there are
      none.
    user: support-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-08-31..2026-09-06
    tags: [aggregate, calendar, snapshot, window]
    reference: references.py:total_amount
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: key-accounts}
      - {window: 2026-09-07..2026-09-07}
    strategies:
      - orders: [status, total_amount_cents, created_at]
      - orders: [tenant_id, order_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, unit_price_cents]

  - id: amount-by-customer
    question: >-
      Excluding cancelled orders, what has each customer ordered in total? Give tenant_id, customer_id and the
      amount in fen, only for customers with such orders.
    user: auditor
    snapshot: orders-20260908-shanghai-v2
    tags: [aggregate, scope]
    reference: references.py:amount_by_customer
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: key-accounts}
      - {user: support-t1}
    strategies:
      - orders: [tenant_id, customer_id, status, total_amount_cents]
      - orders: [tenant_id, order_id, customer_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, unit_price_cents]

  - id: average-order-amount
    question: >-
      What is the average amount in fen of an order placed from 1 to 7 September 2026, excluding cancelled
      orders? Give one number, unrounded.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [aggregate, window]
    tolerance: 0.01
    reference: references.py:average_amount
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [status, total_amount_cents, created_at]

  - id: cancelled-share
    question: >-
      What share of all orders, by count and with cancelled ones in the denominator, is cancelled? Give one
      number, an unrounded fraction from 0 to 1.
    user: sales-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [aggregate, snapshot]
    tolerance: 0.0001
    reference: references.py:cancelled_share
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {user: support-t2}
    strategies:
      - orders: [status]

  - id: customers-without-cancellations
    question: >-
      Which customers have placed orders and have no cancelled order? Give tenant_id and customer_id, once
      each.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, scope]
    reference: references.py:customers_without_cancellations
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: warehouse-t1}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, customer_id, status]

  - id: my-customers-without-cancellations
    question: >-
      Among my customers with orders, who has never had one cancelled? Give tenant_id and customer_id, once
      each.
    user: support-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [aggregate, snapshot, empty]
    reference: references.py:customers_without_cancellations
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: sales-t1}
    strategies:
      - orders: [tenant_id, customer_id, status]

  # Orders with their lines
  - id: orders-and-units-by-customer
    question: >-
      For orders placed from 1 to 7 September 2026 and not cancelled, give tenant_id, customer_id, the number
      of orders and the units ordered, one row per customer with such orders.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [join, aggregate, window]
    reference: references.py:orders_and_units_by_customer
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty]

  - id: orders-and-units-across-tenants
    question: >-
      Leaving out cancelled orders, how many orders and how many units has each customer ordered? Give
      tenant_id, customer_id, orders and units, only for customers with such orders.
    user: auditor
    snapshot: orders-20260908-shanghai-v2
    tags: [join, aggregate, scope]
    reference: references.py:orders_and_units_by_customer
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: key-accounts}
      - {user: warehouse-t1}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status]
        order_lines: [tenant_id, order_id, ordered_qty]

  - id: amount-and-shipped-by-customer
    question: >-
      For each customer with orders that are not cancelled, give tenant_id, customer_id, the total amount of
      those orders in fen and the units shipped on them.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [join, aggregate]
    reference: references.py:amount_and_shipped_by_customer
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, total_amount_cents]
        order_lines: [tenant_id, order_id, shipped_qty]
      - orders: [tenant_id, order_id, customer_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: amount-and-shipped-last-week
    question: >-
      Take the orders placed last week, without cancelled ones. For each customer who has any, give tenant_id,
      customer_id, their total amount in fen and the units shipped on them so far.
    user: auditor
    snapshot: orders-20260909-shanghai-v1
    window: 2026-08-31..2026-09-06
    tags: [join, aggregate, calendar, snapshot, window]
    reference: references.py:amount_and_shipped_by_customer
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t1}
      - {window: 2026-09-07..2026-09-07}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status, total_amount_cents, created_at]
        order_lines: [tenant_id, order_id, shipped_qty]
      - orders: [tenant_id, order_id, customer_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: totals-by-tenant
    question: >-
      Per tenant, for orders placed from 1 to 7 September 2026 and not cancelled, give tenant_id, the number
      of orders, the number of order lines, the total order amount in fen and the units ordered. Skip tenants
      without such orders.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [join, aggregate, scope, window]
    reference: references.py:totals_by_tenant
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: key-accounts}
      - {user: auditor, narrow: {tenant_id: T1}}
    strategies:
      - orders: [tenant_id, order_id, status, total_amount_cents, created_at]
        order_lines: [tenant_id, order_id, ordered_qty]
      - orders: [tenant_id, order_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, unit_price_cents]

  - id: started-orders
    question: >-
      How many orders have at least one unit shipped, and what is the full amount of those orders in fen?
      Exclude cancelled orders. Give one row with the count and then the amount, 0 for both if there are none.
    user: support-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [join, aggregate, snapshot]
    reference: references.py:started_count_and_amount
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: auditor}
      - {user: support-t2}
    strategies:
      - orders: [tenant_id, order_id, status, total_amount_cents]
        order_lines: [tenant_id, order_id, shipped_qty]
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: remaining-amount
    question: >-
      What is the total remaining amount in fen, over all orders that are not cancelled? Give one number, 0 if
      nothing remains.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [join, aggregate, scope]
    reference: references.py:remaining_amount
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t1}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: remaining-amount-first-week
    question: >-
      What is the remaining amount in fen on orders placed from 1 to 7 September 2026, excluding cancelled
      orders? Give one number for all customers together, 0 if nothing remains.
    user: support-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-09-01..2026-09-07
    tags: [join, aggregate, snapshot, window]
    reference: references.py:remaining_amount
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
      - {window: 2026-08-01..2026-08-31}
    strategies:
      - orders: [tenant_id, order_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: units-left-by-order
    question: >-
      Which orders still have units to ship, excluding cancelled orders? Give tenant_id, order_id and the
      units left.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [join, aggregate, snapshot]
    reference: references.py:remaining_units_by_order
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
    strategies:
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty]

  - id: units-left-across-tenants
    question: >-
      For each order placed from 1 to 7 September 2026 that is not cancelled and has units left to ship, give
      tenant_id, order_id and the units left.
    user: auditor
    snapshot: orders-20260909-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [join, aggregate, scope, snapshot, window]
    reference: references.py:remaining_units_by_order
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: key-accounts}
      - {user: warehouse-t1}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [tenant_id, order_id, status, created_at]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty]

  - id: orders-with-several-lines
    question: >-
      Which orders have more than one line, cancelled orders included? Give tenant_id, order_id and the number
      of lines.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, scope]
    reference: references.py:multi_line_orders
    also_on:
      - {user: warehouse-t1}
      - {user: key-accounts}
    strategies:
      - order_lines: [tenant_id, order_id]

  - id: several-lines-in-t2
    question: >-
      Do any of my orders, cancelled or not, have two or more lines? List them with tenant_id, order_id and
      the number of lines.
    user: support-t2
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, scope, empty]
    reference: references.py:multi_line_orders
    also_on:
      - {user: support-t1}
      - {user: auditor}
    strategies:
      - order_lines: [tenant_id, order_id]

  - id: nothing-shipped-yet
    question: >-
      Which orders have not had a single unit shipped, excluding cancelled orders? Give tenant_id and
      order_id.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [join, scope, snapshot]
    reference: references.py:unstarted_orders
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: warehouse-t1}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, shipped_qty]

  - id: shipped-share-by-tenant
    question: >-
      Per tenant, what share of the units ordered has been shipped, over orders that are not cancelled? Give
      tenant_id and the share as an unrounded fraction from 0 to 1.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [join, aggregate, scope]
    tolerance: 0.0001
    reference: references.py:shipped_share_by_tenant
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: warehouse-t1}
    strategies:
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty]

  - id: units-on-cancelled-orders
    question: >-
      List the cancelled orders only, with tenant_id, order_id and the units that were ordered but never
      shipped.
    user: warehouse-t1
    snapshot: orders-20260909-shanghai-v1
    tags: [join, snapshot]
    reference: references.py:cancelled_orders_with_units
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: auditor}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty]

  - id: header-differs-from-lines
    question: >-
      Which orders, cancelled ones included, have a total amount that differs from the sum of ordered quantity
      times unit price over their lines? Give tenant_id and order_id.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [join, aggregate, empty]
    reference: references.py:headers_unlike_their_lines
    also_on:
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t1}
    strategies:
      - orders: [tenant_id, order_id, total_amount_cents]
        order_lines: [tenant_id, order_id, ordered_qty, unit_price_cents]

  # Days and weeks
  - id: orders-by-day
    question: >-
      How many orders were placed on each day from 1 to 7 September 2026, cancelled ones included? Give the
      date and the number of orders, earliest first, skipping days without orders.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v1
    window: 2026-09-01..2026-09-07
    tags: [aggregate, calendar, window]
    ordered: true
    reference: references.py:orders_by_day
    also_on:
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [created_at]

  - id: orders-by-day-ever
    question: >-
      Count all orders, cancelled ones included, by the day they were placed. Give the date and the count,
      only for days with orders.
    user: auditor
    snapshot: orders-20260908-shanghai-v2
    tags: [aggregate, calendar, snapshot]
    reference: references.py:orders_by_day
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: support-t1}
      - {user: key-accounts}
    strategies:
      - orders: [created_at]

  - id: orders-and-amount-by-week
    question: >-
      Group the orders that are not cancelled by the week they were placed. Give the date of the week's
      Monday, the number of orders and their amount in fen, earliest first, only for weeks with such orders.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, calendar]
    ordered: true
    reference: references.py:orders_and_amount_by_week
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
    strategies:
      - orders: [created_at, status, total_amount_cents]

  - id: running-amount-by-day
    question: >-
      For orders placed from 1 to 7 September 2026 and not cancelled, give each date that has such orders and
      the running total of their amount in fen from the start of the period through that date, earliest first.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-09-01..2026-09-07
    tags: [aggregate, calendar, window]
    ordered: true
    reference: references.py:running_amount_by_day
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [status, total_amount_cents, created_at]

  - id: weekend-orders
    question: >-
      Which orders were placed on a Saturday or a Sunday, cancelled ones included? Give tenant_id, order_id
      and the date placed.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [calendar]
    reference: references.py:weekend_orders
    also_on:
      - {user: auditor}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, created_at]

  # Promised dates, which may be NULL
  - id: promises-of-open-orders
    question: >-
      List the open orders, so neither cancelled nor fully shipped, with tenant_id, order_id and the promised
      time as a UTC timestamp, NULL where no date is confirmed.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    tags: ["null", snapshot]
    reference: references.py:promises_of_open_orders
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
    strategies:
      - orders: [tenant_id, order_id, status, promised_at]

  - id: promise-coverage
    question: >-
      Of the orders that are not cancelled, how many have a confirmed delivery date and how many have none?
      Give one row with those two counts, in that order.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v2
    tags: [aggregate, "null", snapshot]
    reference: references.py:promise_coverage
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
      - {user: support-t2}
    strategies:
      - orders: [status, promised_at]

  - id: latest-promise-by-customer
    question: >-
      For each customer with orders that are not cancelled, give tenant_id, customer_id and the furthest
      promised time among those orders as a UTC timestamp, NULL if none of them has a confirmed date.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [aggregate, "null"]
    reference: references.py:latest_promise_by_customer
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, customer_id, status, promised_at]

  - id: overdue-orders
    question: >-
      Which open orders, so neither cancelled nor fully shipped, have a promised time before the snapshot's
      cutoff? Orders with no confirmed date do not count. Give tenant_id, order_id and promised_at.
    user: support-t1
    snapshot: orders-20260908-shanghai-v1
    tags: ["null", empty]
    reference: references.py:overdue_orders
    also_on:
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: auditor}
    strategies:
      - orders: [tenant_id, order_id, status, promised_at]

  # Rankings
  - id: three-largest-orders
    question: >-
      What are the three largest orders by amount, excluding cancelled ones? Give tenant_id, order_id and the
      amount in fen, largest first, breaking ties by ascending tenant_id and then order_id.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v1
    tags: [ranking]
    ordered: true
    reference: references.py:three_largest_orders
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
      - {user: support-t1}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, status, total_amount_cents]

  - id: customers-by-remaining-amount
    question: >-
      Order the customers by remaining amount, excluding cancelled orders and customers with nothing left to
      ship. Give tenant_id, customer_id and the remaining amount in fen, largest first, breaking ties by
      ascending tenant_id and then customer_id.
    user: auditor
    snapshot: orders-20260908-shanghai-v1
    tags: [ranking, join, aggregate, scope]
    ordered: true
    reference: references.py:customers_by_remaining_amount
    also_on:
      - {snapshot: orders-20260909-shanghai-v1}
      - {snapshot: orders-20260908-shanghai-v2}
      - {user: support-t1}
      - {user: key-accounts}
    strategies:
      - orders: [tenant_id, order_id, customer_id, status]
        order_lines: [tenant_id, order_id, ordered_qty, shipped_qty, unit_price_cents]

  - id: latest-order-by-customer
    question: >-
      What was each customer's most recent order among those placed from 1 to 7 September 2026, cancelled ones
      included? Give tenant_id, customer_id, order_id and created_at as a UTC timestamp. On equal times take
      the highest order_id.
    user: warehouse-t1
    snapshot: orders-20260908-shanghai-v2
    window: 2026-09-01..2026-09-07
    tags: [ranking, snapshot, window]
    reference: references.py:latest_order_by_customer
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {user: auditor}
      - {window: 2026-09-02..2026-09-08}
    strategies:
      - orders: [tenant_id, customer_id, order_id, created_at]

  - id: orders-ranked-by-amount
    question: >-
      Rank all orders that are not cancelled by amount in one ranking, the largest as 1. Equal amounts share a
      rank and leave a gap after it (1, 2, 2, 4). Give tenant_id, order_id and the rank.
    user: sales-t1
    snapshot: orders-20260908-shanghai-v2
    tags: [ranking]
    reference: references.py:orders_ranked_by_amount
    also_on:
      - {snapshot: orders-20260908-shanghai-v1}
      - {snapshot: orders-20260909-shanghai-v1}
      - {user: auditor}
    strategies:
      - orders: [tenant_id, order_id, status, total_amount_cents]
