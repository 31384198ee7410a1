name: clinic
time_zone: America/New_York
daily_cutoff: "00:00"
scope: [clinic, site]
sources:
  db: {kind: dumps}
tables:
  insurers:
    grain: one insurer
    source: db
    key: [insurer_id]
    scope: public
    columns: {insurer_id: integer, name: text, annual_fee: {type: decimal, scale: 2}}
  tariffs:
    grain: one price of a treatment, from a day on
    source: db
    key: [code, valid_from]
    scope: public
    columns: {code: text, valid_from: date, price: {type: decimal, scale: 2, measure: false}}
  vets:
    grain: one vet
    source: db
    key: [clinic, vet_id]
    scope: {clinic: clinic, site: public}
    references:
      mentor: {table: vets, columns: [clinic, mentor_id]}
    columns:
      clinic: text
      vet_id: integer
      name: text
      specialty: {type: text, values: [general, surgery, dental]}
      salary: integer
      mentor_id: {type: integer, nullable: true}
  pets:
    grain: one pet
    source: db
    key: [clinic, pet_id]
    scope: {clinic: clinic, site: site}
    references:
      insurer: {table: insurers, columns: [insurer_id]}
    columns:
      clinic: text
      pet_id: integer
      site: text
      name: text
      species: {type: text, values: [dog, cat, bird]}
      weight_g: integer
      credit: {type: decimal, scale: 2}
      insurer_id: {type: integer, nullable: true}
  visits:
    grain: one visit, at any site of the pet's clinic
    source: db
    key: [clinic, visit_id]
    scope: {clinic: clinic, site: site}
    references:
      pet: {table: pets, columns: [clinic, pet_id]}
      vet: {table: vets, columns: [clinic, vet_id]}
    columns:
      clinic: text
      visit_id: integer
      site: text
      pet_id: integer
      vet_id: {type: integer, nullable: true}
      status: {type: text, values: [done, cancelled, no_show]}
      started_at: timestamp
      booked: {type: text, form: "YYYY-MM-DD HH:MM:SS"}
      minutes: integer
      fee: {type: decimal, scale: 2, measure: true}
  treatments:
    grain: one line of a visit
    source: db
    key: [clinic, visit_id, line_no]
    scope: {clinic: clinic, site: {parent: visit}}
    references:
      visit: {table: visits, columns: [clinic, visit_id]}
    columns:
      clinic: text
      visit_id: integer
      line_no: integer
      code: text
      qty: {type: integer, measure: true}
      unit_price: {type: decimal, scale: 2}
  payments:
    grain: one payment
    source: db
    scope: {clinic: clinic, site: {parent: visit}}
    references:
      visit: {table: visits, columns: [clinic, visit_id]}
    columns:
      clinic: text
      visit_id: integer
      method: {type: text, values: [card, cash]}
      amount: {type: decimal, scale: 2}
      paid_on: date
