description: Who changed what, and when

parameters:
  object_classes:
    type: list
    default: [KRED, DEBI, BELEG, EINKBELEG, VERKBELEG, INCOMINGINVOICE, MATERIAL, SACH]
    description: Object classes of change documents.

tables:
  CDHDR:
    fields: [USERNAME, UDATE, UTIME, TCODE]
    optional_fields: [CHANGE_IND]
    where:
      OBJECTCLAS: $object_classes
      UDATE: {all_of: [$period, $extraction_period]}
  CDPOS:
    fields: [VALUE_OLD, VALUE_NEW]
    optional_fields: [CUKY_OLD, CUKY_NEW, UNIT_OLD, UNIT_NEW]
    depends_on: {table: CDHDR, fields: [OBJECTCLAS, OBJECTID, CHANGENR]}

variants:
  changes:
    CDHDR: {since: UDATE+UTIME}
