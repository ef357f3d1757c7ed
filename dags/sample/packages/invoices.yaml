tables:
  T001: {}                    # every field, every row
  BKPF:
    fields: [BLART, BLDAT, BUDAT, CPUDT, USNAM, XBLNR, WAERS]     # key fields always come along
    where:
      BUKRS: $company_codes   # a parameter of the Task; all, if it sets none
      BLART: [KR, KZ]
  BSEG:
    fields: [KOART, SHKZG, DMBTR, WRBTR, LIFNR, AUGBL, AUGDT]
    where:
      KOART: K
    depends_on: {table: BKPF, fields: [BUKRS, BELNR, GJAHR]}      # only the lines of those documents
  LFA1:
    alias: vendors
    depends_on: {table: BSEG, fields: [LIFNR]}
  LFBK:
    alias: vendor_banks
    depends_on: {table: LFA1, fields: [LIFNR]}
  EKKO:
    where:
      BUKRS: $company_codes
  EKPO:
    depends_on: {table: EKKO, fields: [EBELN]}

variants:
  changes:                    # how later runs find what has changed
    BKPF: {since: [CPUDT, AEDAT], change_documents: BELEG}
    BSEG: {since: AUGCP, watch: {AUGBL: ""}}                      # clearings, and their resets
    EKKO: {since: AEDAT, change_documents: EINKBELEG}
