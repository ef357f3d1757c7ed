description: Vendors, customers, materials and accounts

tables:
  T001:
    fields: [BUTXT, LAND1, WAERS, PERIV]
    optional_fields: [KTOPL, SPRAS, RCOMP, KKBER]
    where: {BUKRS: $company_codes}
  LFA1:
    fields: [NAME1, LAND1, ORT01, PSTLZ, STRAS, ERDAT, ERNAM, KTOKK]
    optional_fields: [NAME2, SORTL, LOEVM, SPERR, SPERM, XCPDK, VBUND, KONZS, KUNNR, STCD1, STCEG, TELF1]
  LFB1:
    fields: [AKONT, ZTERM]
    optional_fields: [ERDAT, ERNAM, SPERR, LOEVM, ZWELS, ZAHLS, REPRF, LNRZB]
    where: {BUKRS: $company_codes}
  LFBK:
    fields: []
    optional_fields: [KOINH, BVTYP, BKONT]
  KNA1:
    fields: [NAME1, LAND1, ORT01, PSTLZ, STRAS, ERDAT, ERNAM, KTOKD]
    optional_fields: [NAME2, SORTL, LOEVM, SPERR, XCPDK, VBUND, KONZS, LIFNR, STCD1, STCEG, TELF1]
  KNB1:
    fields: [AKONT, ZTERM]
    optional_fields: [ERDAT, ERNAM, SPERR, LOEVM, ZWELS, ZAHLS]
    where: {BUKRS: $company_codes}
  KNBK:
    optional: true
    fields: []
    optional_fields: [KOINH, BVTYP, BKONT]
  MARA:
    fields: [ERSDA, LAEDA, MTART, MATKL, MEINS]
    optional_fields: [ERNAM, AENAM, LVORM, BISMT, SPART, PRDHA]
  MAKT:
    fields: [MAKTX]
    where: {SPRAS: $language}
    depends_on: {table: MARA, fields: [MATNR]}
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
    LFA1: {since: ERDAT, change_documents: KRED}
    LFB1: {change_documents: KRED}
    LFBK: {change_documents: KRED}
    KNA1: {since: ERDAT, change_documents: DEBI}
    KNB1: {change_documents: DEBI}
    KNBK: {change_documents: DEBI}
    MARA: {since: [ERSDA, LAEDA], change_documents: MATERIAL}
