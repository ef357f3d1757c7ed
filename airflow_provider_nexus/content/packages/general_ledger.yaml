description: Accounting documents with all their lines, and the chart of accounts

tables:
  T001:
    fields: [BUTXT, LAND1, WAERS, PERIV]
    optional_fields: [KTOPL, SPRAS, RCOMP, KKBER]
    where: {BUKRS: $company_codes}
  T003:
    optional: true
    fields: []
    optional_fields: [NUMKR, KOARS, STBLA]
  BKPF:
    fields: [BLART, BLDAT, BUDAT, MONAT, CPUDT, CPUTM, AEDAT, USNAM, TCODE, XBLNR, STBLG, BKTXT, WAERS, BSTAT]
    optional_fields: [STJAH, UPDDT, WWERT, KURSF, HWAER, BVORG, AWTYP, AWKEY, STGRD, PPNAM]
    where:
      BUKRS: $company_codes
      GJAHR: $fiscal_years
      BUDAT: $period
      CPUDT: $extraction_period
  BSEG:
    fields: [BSCHL, KOART, SHKZG, DMBTR, WRBTR, HKONT, AUGBL, AUGDT, XOPVW]
    optional_fields:
      [AUGCP, UMSKZ, ZUONR, SGTXT, VBUND, MWSKZ, LIFNR, KUNNR, KOSTL, PRCTR, GSBER, AUFNR, ANLN1, MATNR, MENGE, MEINS,
       EBELN, EBELP]
    depends_on: {table: BKPF, fields: [BUKRS, BELNR, GJAHR]}
  ACDOCA:                                         # S/4HANA; some of its lines have no header in BKPF
    optional: true
    fields: [BUDAT]
    optional_fields:
      [TIMESTAMP, POPER, BLART, BUZEI, BSTAT, RACCT, DRCRK, HSL, WSL, KSL, RHCUR, RWCUR, RKCUR, RCNTR, PRCTR, SEGMENT,
       RASSC, LIFNR, KUNNR, USNAM, AWTYP, AWREF]
    where:
      RBUKRS: $company_codes
      GJAHR: $fiscal_years
      BUDAT: $period
  SKA1:
    fields: [XBILK, KTOKS]
    optional_fields: [GVTYP, ERDAT, ERNAM, XLOEV, XSPEB, VBUND]
    depends_on: {table: T001, fields: [KTOPL]}
  SKAT:
    fields: [TXT20, TXT50]
    where: {SPRAS: $language}
    depends_on: {table: T001, fields: [KTOPL]}
  SKB1:
    optional: true
    fields: []
    optional_fields: [WAERS, MITKZ, XOPVW, XINTB, XLOEB, XSPEB]
    where: {BUKRS: $company_codes}

variants:
  changes:
    BKPF:
      since: [CPUDT, AEDAT]
      change_documents: BELEG
      points_to: {BELNR: STBLG, GJAHR: STJAH}     # a reversal changes the header that it names
    BSEG:
      since: AUGCP                                # clearings
      watch:                                      # a reset leaves no date, only an item that is open again
        AUGBL: ""
        any_of: [{KOART: [D, K]}, {XOPVW: X}]
    ACDOCA: {since: TIMESTAMP}
