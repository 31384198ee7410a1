roles:
  support:
    tables: {orders: "*", order_lines: "*"}
  warehouse:
    tables:
      orders: [tenant_id, order_id, customer_id, created_at, status]
      order_lines: [tenant_id, order_id, line_id, ordered_qty, shipped_qty]
  sales:
    tables: {orders: "*"}
  auditor:
    tables: "*"
    audit: true
users:
  support-t1: {role: support, grants: [{tenant_id: T1, customer_id: [C1, C2, K0, K1, K2, K3, K4, K5, K6, K7, K8, K9, K10, K11, K12, K13, K14, K15, K16, K17, K18, K19, K20, K21, K22, K23, K24, K25, K26, K27, K28, K29, K30, K31, K32, K33, K34, K35, K36, K37, K38, K39, K40, K41, K42, K43, K44, K45, K46, K47, K48, K49, K50, K51, K52, K53, K54, K55, K56, K57, K58, K59, K60, K61, K62, K63, K64, K65, K66, K67, K68, K69, K70, K71, K72, K73, K74, K75, K76, K77, K78, K79, K80, K81, K82, K83, K84, K85, K86, K87, K88, K89, K90, K91, K92, K93, K94, K95, K96, K97, K98, K99, K100, K101, K102, K103, K104, K105, K106, K107, K108, K109, K110, K111, K112, K113, K114, K115, K116, K117, K118, K119, K120, K121, K122, K123, K124, K125, K126, K127, K128, K129, K130, K131, K132, K133, K134, K135, K136, K137, K138, K139, K140, K141, K142, K143, K144, K145, K146, K147, K148, K149, K150, K151, K152, K153, K154, K155, K156, K157, K158, K159, K160, K161, K162, K163, K164, K165, K166, K167, K168, K169, K170, K171, K172, K173, K174, K175, K176, K177, K178, K179, K180, K181, K182, K183, K184, K185, K186, K187, K188, K189, K190, K191, K192, K193, K194, K195, K196, K197, K198, K199]}]}
  support-t2: {role: support, grants: [{tenant_id: T2, customer_id: "*"}]}
  warehouse-t1: {role: warehouse, grants: [{tenant_id: T1, customer_id: "*"}]}
  sales-t1: {role: sales, grants: [{tenant_id: T1, customer_id: "*"}]}
  key-accounts:
    role: support
    grants: [{tenant_id: T1, customer_id: C3}, {tenant_id: T2, customer_id: C1}]
  auditor: {role: auditor, grants: [{tenant_id: "*", customer_id: "*"}]}
