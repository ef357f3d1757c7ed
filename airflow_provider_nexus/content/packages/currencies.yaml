description: Exchange rates, their factors and types, and the decimals of currencies

tables:
  TCURR: {}
  TCURF: {}
  TCURV: {}
  TCURX: {}
  TCURC: {optional: true}

variants:
  changes: {}     # a corrected rate leaves no trace, so these tables are always read in full
