name: freight
time_zone: Europe/Berlin
daily_cutoff: "00:00"
scope: [carrier_id, depot]
sources:
  db: {kind: dumps}
tables:
  carriers:
    grain: one carrier
    source: db
    key: [carrier_id]
    scope: {carrier_id: carrier_id, depot: public}
    columns: {carrier_id: integer, name: text, budget: {type: decimal, scale: 2}}
  fuel_prices:
    grain: the price of a litre in one month
    source: db
    key: [month, grade]
    scope: public
    columns: {month: text, grade: text, price: {type: decimal, scale: 3, measure: false}}
  drivers:
    grain: one driver
    source: db
    key: [carrier_id, driver_no]
    scope: {carrier_id: carrier_id, depot: depot}
    references:
      carrier: {table: carriers, columns: [carrier_id]}
    columns: {carrier_id: integer, driver_no: integer, depot: text, name: text, hired_on: date, bonus: {type: decimal, scale: 2}}
  invoices:
    grain: one invoice
    source: db
    key: [carrier_id, invoice_no]
    scope: {carrier_id: carrier_id, depot: public}
    references:
      carrier: {table: carriers, columns: [carrier_id]}
    columns:
      carrier_id: integer
      invoice_no: integer
      shipper: text
      state: {type: text, values: [draft, sent, paid, void]}
      total: {type: decimal, scale: 2, measure: true}
      issued_on: date
  trips:
    grain: one trip, by a driver of any depot
    source: db
    key: [carrier_id, trip_no]
    scope: {carrier_id: carrier_id, depot: depot}
    references:
      carrier: {table: carriers, columns: [carrier_id]}
      driver: {table: drivers, columns: [carrier_id, driver_no]}
      invoice: {table: invoices, columns: [carrier_id, invoice_no]}
    columns:
      carrier_id: integer
      trip_no: integer
      depot: text
      driver_no: integer
      invoice_no: {type: integer, nullable: true}
      left_at: timestamp
      km: {type: integer, measure: true}
      charge: {type: decimal, scale: 2}
  stops:
    grain: one stop of a trip
    source: db
    key: [carrier_id, trip_no, stop_no]
    scope: {carrier_id: carrier_id, depot: {parent: trip}}
    references:
      trip: {table: trips, columns: [carrier_id, trip_no]}
    columns:
      carrier_id: integer
      trip_no: integer
      stop_no: integer
      city: text
      kind: {type: text, values: [pickup, delivery]}
      arrived: {type: text, form: "YYYY-MM-DD HH:MM:SS"}
      kg: integer
  refuels:
    grain: one filling of a tank
    source: db
    scope: {carrier_id: carrier_id, depot: {parent: trip}}
    references:
      trip: {table: trips, columns: [carrier_id, trip_no]}
    columns: {carrier_id: integer, trip_no: integer, grade: text, litres: {type: integer, measure: true}}
  tolls:
    grain: one toll
    source: db
    key: [toll_id]
    scope: {carrier_id: carrier_id, depot: {parent: trip}}
    references:
      trip: {table: trips, columns: [carrier_id, trip_no]}
    columns: {toll_id: integer, carrier_id: integer, trip_no: integer, amount: {type: decimal, scale: 2}}
