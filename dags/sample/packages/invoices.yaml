tables:
  T001: {}                    # every field, every row
  BKPF:
    fields: [BLART, BLDAT, BUDAT, CPUDT, USNAM, XBLNR, WAERS]     # key fields always come along
    where:
      BLART: [KR, KZ]
  BSEG:
    fields: [KOART, SHKZG, DMBTR, WRBTR, LIFNR, AUGBL, AUGDT]
    where:
      KOART: K
  LFA1:
    alias: vendors
  LFBK:
    alias: vendor_banks
  EKKO: {}
  EKPO: {}
