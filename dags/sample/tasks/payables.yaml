type: extraction
description: Vendor invoices, their payments and purchase orders
systems:
  erp: {slots: 2}
masking: pseudonymize         # none | anonymize | pseudonymize
destination: warehouse
strategy: merge
packages:
  invoices: {initial: full, delta: changes}
exports:
  - {format: csv, path: payables, aliases: {BKPF: headers, BSEG: items}}
