type: extraction
description: Vendor invoices, their payments and purchase orders
systems:
  erp: {slots: 2}
masking: pseudonymize         # none | anonymize | pseudonymize
destination: warehouse
packages:
  invoices: {}
exports:
  - {format: csv, path: payables, aliases: {BKPF: headers, BSEG: items}}
