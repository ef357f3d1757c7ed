name: sample                  # DAG ids are <workspace>.<task>

systems:
  erp: {conn_id: sap_erp, max_slots: 4}     # never more than 4 calls at once, over all Tasks

destinations:
  warehouse: {type: duckdb, path: warehouse.duckdb}
