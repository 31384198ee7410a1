# Each table is `NAME: COLUMN=VALUES ...`, with * before the columns of its key. Values are a list or a range, and
# repeat to fill the table. Expected references are `TABLE.COLUMNS PARENT.COLUMNS`.
plain names, in any style:
  tables:
    categories: "*id=1..5"
    OrderStatuses: "*OrderStatusID=1..5"
    tbl_people: "*id=1..5"
    dim_shop: "*shop_key=1..5"
    sales: "*id=1..5 category_id=1,2 OrderStatusID=2,3 id_person=1,4 FK_SHOP=3,5 quantity=1,2"
  inferred:
    - sales.category_id categories.id
    - sales.OrderStatusID OrderStatuses.OrderStatusID
    - sales.id_person tbl_people.id
    - sales.FK_SHOP dim_shop.shop_key
prefixes and abbreviations:
  tables:
    customer: "*custid=1..5"
    departments: "*id=1..5"
    purchase_orders: "*id=1..5"
    product_categories: "*id=1..5"
    ledger: "*txid=1..5 txcustid=1,2 dept_id=3,4 po_id=4,5 prod_cat_id=2,5 billing_customer_id=1,3"
    payments: "*id=1..5 txcustid=1,2"
  inferred:
    - ledger.txcustid customer.custid
    - ledger.dept_id departments.id
    - ledger.po_id purchase_orders.id
    - ledger.prod_cat_id product_categories.id
    - ledger.billing_customer_id customer.custid
    - payments.txcustid customer.custid
a prefix glued to every column:
  tables:
    branch: "*brid=1..4"
    product: "*prodcd=1..3"
    shops: "*id=1..3"
    account: "*acctno=1..9 acctbrid=1,2 acctprodcd=1,3 acctshop=2,3 acctsize=1,2"
    sales: "*id=1..3 shop_no=1,2"
  inferred:
    - account.acctbrid branch.brid
    - account.acctprodcd product.prodcd
    - account.acctshop shops.id
    - sales.shop_no shops.id
a prefix on every column:
  tables:
    customer: "*c_custkey=1..5 c_name=a c_size=1"
    supplier: "*s_suppkey=1..5 s_name=a s_size=2"
    orders: "*o_orderkey=1..5 o_custkey=1,2 o_suppkey=2,3 o_priority=1"
  inferred: [orders.o_custkey customer.c_custkey, orders.o_suppkey supplier.s_suppkey]
a prefix on every table, and no keys:
  tables:
    acme_customers_export: "id=1..5"
    acme_orders_export: "order_id=1..5 customer_id=1,2"
    acme_order_items_export: "order_id=1,1,2 order_item_id=1,2,1"
  inferred:
    - acme_orders_export.customer_id acme_customers_export.id
    - acme_order_items_export.order_id acme_orders_export.order_id
quantities and positions that are named like tables:
  tables:
    orders: "*id=1..9"
    seasons: "*id=1..9 number=1,2"
    ports: "*portid=1..9"
    production: "*id=1..9"
    values: "*id=0..9"
    stats: "*id=1..9 orders=1,2 sort_order=1,2 order_count=3,4 num_orders=1,5 season_number=1,2 reportid=1,2
      product_id=1,9 valid=0,1"
  guessed: [stats.season_number seasons.id]
the longest name counts, even if its values do not fit:
  tables:
    status: "*id=1..9"
    order_status: "*id=1..3"
    ticket_status: "*ticket_status_id=1..3"
    orders: "*id=1..5 status_id=1,2"
    returns: "*id=1..5 order_status_id=1,7"
  inferred: [orders.status_id order_status.id]
rivals:
  tables:
    home_address: "*id=1..5"
    work_address: "*id=1..5"
    old_address: "*id=1..1"
    letters: "*id=1..5 address_id=1,2"
  guessed: [letters.address_id home_address.id, letters.address_id work_address.id]
the detail of another table:
  tables:
    customers: "*id=1..5 type_id=1,2"
    customer_types: "*id=1..5"
    products: "*id=1..5 type_id=1,2"
  inferred: [customers.type_id customer_types.id]
  guessed: [products.type_id customer_types.id]
roles:
  tables:
    employees: "*id=1..6 manager_id=-,1,1 answers_to=-,1,2 grade=1,2"
    suppliers: "*id=1..4"
    folders: "*id=1..6 parent_id=-,1,1 created_by=2,3 legacy_folder_id=1..6"
    teams: "*id=1..6"
    parts: "*id=1..6 supplied_by=1,2 vendor_id=2,3 sales_rep_id=4,5 home_team=1,2 valid_to=1,2"
  inferred:
    - employees.manager_id employees.id
    - employees.answers_to employees.id
    - folders.parent_id folders.id
    - folders.created_by employees.id
    - parts.supplied_by suppliers.id
    - parts.vendor_id suppliers.id
    - parts.sales_rep_id employees.id
    - parts.home_team teams.id
a role that two tables could play:
  tables: {employees: "*id=1..5", users: "*id=1..5", notes: "*id=1..5 author_id=1,2"}
  guessed: [notes.author_id employees.id, notes.author_id users.id]
a weak name, and only the first ids of a long table:
  tables: {categories: "*id=1..90", notes: "*id=1..5 cat_id=1,2"}
  guessed: [notes.cat_id categories.id]
text by its values alone:
  tables:
    accounts: "*ref=AC-101,AC-102,AC-103"
    account_notes: "*account_ref=AC-101,AC-102"
    grades: "*letter=A,B,C"
    days: "*stamp=2026-01-01,2026-01-02,2026-01-03"
    lists: "*k='1,'2,'3"
    moves: "*id=1..6 payer=AC-101,AC-102 row=A,B,C booked=2026-01-01,2026-01-02,2026-01-03 size='1,'2,'3"
  inferred: [account_notes.account_ref accounts.ref, moves.payer accounts.ref]
scattered integers by their values alone:
  tables:
    pupils: "*id=1025,1311,1468,1510,1689,1709,1934"
    rooms: "*id=1..2000"
    pairs: "*id=1..6 buddy_id=1025,1311,1510,1689,1934 score=1025,1311,1510,1689,1934"
  inferred: [pairs.buddy_id pupils.id]
unique columns of a parent:
  tables:
    products: "*id=1..3 sku=P1,P2,P3 name=pen,ink,pad"
    countries: "*id=1..3 name=Peru,Chad,Laos"
    users: "*id=1..3 email=a@x,b@x,c@x name=Al,Al,Bo"
    lines: "*id=1..6 sku=P1,P2 country=Peru user_email=a@x user_name=Bo name=pen"
    copies: "*id=1..6 product_id=1,2 product_name=pen,ink"
  inferred:
    - lines.sku products.sku
    - lines.country countries.name
    - lines.user_email users.email
    - copies.product_id products.id
one to one:
  tables: {users: "*user_id=1..5", user_details: "*user_id=1..5", visits: "*id=1..5 user_id=1,2"}
  inferred: [user_details.user_id users.user_id, visits.user_id users.user_id]
keys of several columns:
  tables:
    tenants: "*id=1..2"
    orders: "*tenant_id=1,1,2 *id=1,2,1"
    lines: "*tenant_id=1,1,2 *order_id=1,1,1 *line_no=1,2,1"
    shipments: "*id=1..4 tenant_id=1,2 order_id=1 line_no=2,1"
    refunds: "*id=1..2 tenant_id=2 order_id=2"
  inferred:
    - orders.tenant_id tenants.id
    - lines.tenant_id tenants.id
    - shipments.tenant_id tenants.id
    - refunds.tenant_id tenants.id
    - lines.tenant_id,order_id orders.tenant_id,id
    - shipments.tenant_id,order_id orders.tenant_id,id
    - shipments.tenant_id,order_id,line_no lines.tenant_id,order_id,line_no
pairs that one table happens to have of another:
  tables:
    shops: "*id=1..2"
    items: "*id=1..2"
    stock: "*shop_id=1,1,2,2 *item_id=1,2"
    sales: "*id=1..2 shop_id=1,2 item_id=1"
  inferred: [stock.shop_id shops.id, stock.item_id items.id, sales.shop_id shops.id, sales.item_id items.id]
  guessed: ["sales.shop_id,item_id stock.shop_id,item_id"]
digits in text, and no values at all:
  tables:
    shops: "*id=1..3"
    sales: "*id=1..2 shop_id='1,'2 old_shop_id='01 home_shop_id=- partner_shop_id=- shop=-"
  inferred: [sales.shop_id shops.id, sales.home_shop_id shops.id]
names that are not English, or no words at all:
  tables: {"kunde": "*kunde_nr=1..3", "客户": "*id=1..3", "1": "*id=1..3", "_": "*-=1..3 __=1 2=1", "auftrag": "*id=1..3 kunde_nr=1,2 客户id=1,2"}
  inferred: [auftrag.kunde_nr kunde.kunde_nr, auftrag.客户id 客户.id]
