description: Sales orders, their deliveries, billing documents, and their customers

tables:
  T001:
    fields: [BUTXT, LAND1, WAERS, PERIV]
    optional_fields: [KTOPL, SPRAS, RCOMP, KKBER]
    where: {BUKRS: $company_codes}
  VBAK:
    fields: [ERDAT, ERNAM, AUDAT, AEDAT, VBTYP, AUART, NETWR, WAERK, VKORG, KUNNR, BUKRS_VF]
    optional_fields: [ERZET, VTWEG, SPART, BSTNK, LIFSK, FAKSK, KKBER]
    where:
      BUKRS_VF: $company_codes
      AUDAT: {all_of: [$period, $fiscal_years]}
      ERDAT: $extraction_period
  VBAP:
    fields: [MATNR, ARKTX, KWMENG, VRKME, NETWR, WAERK]
    optional_fields: [NETPR, KPEIN, PSTYV, ABGRU, FKREL, WERKS, PRCTR, ERDAT, AEDAT]
    depends_on: {table: VBAK, fields: [VBELN]}
  TVKO:
    optional: true
    fields: [BUKRS]
    where: {BUKRS: $company_codes}
  LIKP:
    optional: true
    fields: [ERDAT, LFART, VKORG, KUNNR, WADAT_IST]
    optional_fields: [ERNAM, LFDAT]
    where:
      ERDAT: {all_of: [$period, $fiscal_years, $extraction_period]}
    depends_on: {table: TVKO, fields: [VKORG]}
  LIPS:
    optional: true
    fields: [VGBEL, VGPOS, MATNR, LFIMG, VRKME]
    optional_fields: [FKREL, WERKS]
    depends_on: {table: LIKP, fields: [VBELN]}
  VBRK:
    optional: true
    fields: [FKART, VBTYP, FKDAT, BUKRS, NETWR, WAERK, KUNRG, ERDAT, ERNAM]
    optional_fields: [AEDAT, KUNAG, VKORG, SFAKN, FKSTO]
    where:
      BUKRS: $company_codes
      FKDAT: {all_of: [$period, $fiscal_years]}
      ERDAT: $extraction_period
  VBRP:
    optional: true
    fields: [MATNR, FKIMG, VRKME, NETWR]
    optional_fields: [AUBEL, AUPOS, VGBEL, VGPOS]
    depends_on: {table: VBRK, fields: [VBELN]}
  KNA1:
    fields: [NAME1, LAND1, ORT01, PSTLZ, STRAS, ERDAT, ERNAM, KTOKD]
    optional_fields: [NAME2, SORTL, LOEVM, SPERR, XCPDK, VBUND, KONZS, LIFNR, STCD1, STCEG, TELF1]
    depends_on:
      - {table: VBAK, fields: [KUNNR]}
      - {table: VBRK, fields: {KUNNR: KUNRG}}

variants:
  changes:
    VBAK: {since: [ERDAT, AEDAT], change_documents: VERKBELEG}
    VBRK:
      since: [ERDAT, AEDAT]
      points_to: {VBELN: SFAKN}                   # a cancellation changes the document that it names
    KNA1: {change_documents: DEBI}
