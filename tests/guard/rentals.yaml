# A second contract, with what the example lacks: parents in another scope, siblings, a table without a key,
# a one-to-one reference, a number whose NULL means unknown, microseconds, and a column of any type.
time_zone: America/New_York
scope: [store_id]
tables:
  customers:
    grain: one customer
    key: [customer_id]
    scope: {store_id: store_id}
    columns:
      customer_id: integer
      store_id: integer
      name: text
      joined: {type: text, form: "YYYY-MM-DD HH:MM:SS.SSS"}
      born_on: {type: date, nullable: true}
      credit: {type: integer, unit: cents, measure: true, null_means: Not assessed yet.}
      bonus: {type: integer, unit: cents, measure: true, null_is_zero: true}
  films:
    grain: one film
    key: [film_id]
    scope: public
    columns:
      film_id: integer
      code: text
      rate: {type: real, unit: cents/days}
      stars: {type: integer, values: [1, 2, 3]}
  rentals:
    grain: one rental
    key: [rental_id]
    scope: {store_id: store_id}
    references:
      customer: {table: customers, columns: [customer_id]}
      film: {table: films, columns: [film_code], to: [code]}
    columns:
      rental_id: integer
      store_id: integer
      customer_id: integer
      film_code: text
      rented_at: timestamp
      days: {type: integer, unit: days, measure: true}
  payments:
    grain: one payment
    key: [payment_id]
    scope: {store_id: {parent: rental}}
    references:
      rental: {table: rentals, columns: [rental_id]}
    columns:
      payment_id: integer
      rental_id: integer
      receipt: text
      paid_at: timestamp_us
      memo: any
      amount: {type: integer, unit: cents, measure: true}
  returns:
    grain: one return
    key: [return_id]
    scope: {store_id: {parent: rental}}
    references:
      rental: {table: rentals, columns: [rental_id], cardinality: one_to_one}
    columns:
      return_id: integer
      rental_id: {type: integer, nullable: true}
      fee: {type: integer, unit: cents, measure: true}
  notes:
    grain: one note
    scope: {store_id: {parent: rental}}
    references:
      rental: {table: rentals, columns: [rental_id]}
    columns: {rental_id: integer, kind: text, end: text, left: integer, desc: text, two words: text}
