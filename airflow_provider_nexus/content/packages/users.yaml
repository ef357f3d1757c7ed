description: Users and their roles

tables:
  USR02:
    fields: [USTYP, GLTGV, GLTGB, UFLAG, ERDAT, TRDAT]
    optional_fields: [CLASS, ANAME, LOCNT]
  USR21:
    optional: true
    fields: []
    optional_fields: [PERSNUMBER, ADDRNUMBER, KOSTL]
  AGR_USERS:
    optional: true
    fields: []

variants:
  changes: {}     # locks and logons leave no trace, so these tables are always read in full
