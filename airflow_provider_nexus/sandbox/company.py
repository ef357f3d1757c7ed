"""A generated company: vendors, purchase orders, and balanced invoices with their payments."""

from collections.abc import Mapping

from airflow_provider_nexus.sandbox.company_layouts import LAYOUTS
from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Table

CLIENT = "100"

_SETUP = """
CREATE MACRO draw(n, purpose, choices) AS (hash(concat({seed}, '/', n, '/', purpose)) % choices::UBIGINT)::BIGINT;
CREATE MACRO pick(n, purpose, choices) AS choices[1 + draw(n, purpose, len(choices))];
CREATE MACRO padded(n, width) AS lpad(n::VARCHAR, width, '0');
CREATE MACRO dats(day) AS strftime(day, '%Y%m%d');
CREATE MACRO clerk(n) AS 'CLERK' || padded(1 + draw(n, 'clerk', 12), 2);

-- The rupiah is stored in hundreds, and its large amounts still overflow RFC_READ_TABLE's slots.
CREATE VIEW companies AS FROM (VALUES
    ('1000', 'Sandbox Werke', 'DE', 'EUR', 'D', 1),
    ('2000', 'Sandbox Works', 'US', 'USD', 'E', 1),
    ('3000', 'Sandbox Pabrik', 'ID', 'IDR', 'E', 170)
) AS t(BUKRS, BUTXT, LAND1, WAERS, SPRAS, price_level);

CREATE VIEW vendors AS SELECT
    n, padded(100000 + n, 10) AS LIFNR,
    pick(n, 'country', ['DE', 'DE', 'US', 'FR', 'JP', 'ID']) AS LAND1,
    pick(n, 'first', ['Nord', 'Süd', 'Côte', 'Prairie', 'Łąka', '東海', 'Harbour', 'Alpen']) || ' '
        || pick(n, 'trade', ['Stahl', 'Logistics', 'Papier & Druck', 'Énergie', 'Tools', 'Glas'])
        || ' ' || n AS name
FROM range({vendors}) AS t(n);

CREATE VIEW purchases AS SELECT *, price * quantity AS net, (price * quantity * 0.1)::DECIMAL(13, 2) AS tax,
    ordered + 20 AS posted, ordered + 25 + draw(n, 'delay', 40)::INTEGER AS paid, draw(n, 'open', 5) > 0 AS is_paid
FROM (
    SELECT n, BUKRS, WAERS, padded(100000 + draw(n, 'vendor', {vendors}), 10) AS LIFNR,
        padded(4500000000 + n, 10) AS EBELN,
        padded(1900000000 + n, 10) AS invoice, padded(1500000000 + n, 10) AS payment,
        DATE '2025-01-01' + (n * 640 // {invoices})::INTEGER AS ordered,
        CASE WHEN BUKRS = '3000' AND draw(n, 'plant', 50) = 0 THEN 40 ELSE 1 + draw(n, 'quantity', 30) END AS quantity,
        (CASE WHEN quantity = 40 THEN 30000000000 + draw(n, 'price', 60000000000)
            ELSE (500 + draw(n, 'price', 90000)) * price_level END * 0.01)::DECIMAL(11, 2) AS price,
        pick(n, 'goods', ['Bearings', 'Copier paper', 'Freight', 'Schrauben M8', 'Maintenance']) AS goods
    FROM range({invoices}) AS t(n) JOIN companies ON BUKRS = pick(n, 'company', ['1000', '1000', '2000', '3000'])
);

CREATE VIEW documents AS SELECT *, year(day)::VARCHAR AS GJAHR FROM (
    SELECT *, 'KR' AS BLART, invoice AS BELNR, posted AS day FROM purchases
    UNION ALL SELECT *, 'KZ', payment, paid FROM purchases WHERE is_paid
);
"""

_ROWS = {
    "T000": "SELECT 'Sandbox company' AS MTEXT",
    "T001": "SELECT * EXCLUDE (price_level), 'K4' AS PERIV FROM companies",
    "TCURX": "FROM (VALUES ('IDR', 0), ('JPY', 0), ('KWD', 3)) AS t(CURRKEY, CURRDEC)",
    "LFA1": """
        SELECT LIFNR, LAND1, name AS NAME1, rtrim(upper(name)[:10]) AS SORTL,
            pick(n, 'city', ['Köln', 'Lyon', 'Osaka', 'Denver', 'Bandung']) AS ORT01,
            padded(draw(n, 'postcode', 99999), 5) AS PSTLZ, 'Sandbox Street ' || (n + 1) AS STRAS,
            dats(DATE '2015-01-01' + draw(n, 'created', 3600)::INTEGER) AS ERDAT, clerk(n) AS ERNAM,
            'KRED' AS KTOKK, 'E' AS SPRAS, 'TAX' || padded(n, 9) AS STCD1, '+00 555 ' || padded(n, 7) AS TELF1
        FROM vendors""",
    "LFB1": "SELECT LIFNR, BUKRS, '0000160000' AS AKONT, 'NT30' AS ZTERM FROM vendors, companies",
    "LFBK": """
        SELECT LIFNR, LAND1 AS BANKS, padded(draw(n, 'bank', 40), 8) AS BANKL,
            padded(draw(n, 'account', 9999999999), 10) AS BANKN, name AS KOINH
        FROM vendors""",
    "EKKO": """
        SELECT EBELN, BUKRS, 'F' AS BSTYP, 'NB' AS BSART, dats(ordered) AS AEDAT, clerk(-n) AS ERNAM, LIFNR,
            WAERS, dats(ordered) AS BEDAT
        FROM purchases""",
    "EKPO": """
        SELECT EBELN, '00010' AS EBELP, goods AS TXZ01, BUKRS, quantity AS MENGE, 'ST' AS MEINS, price AS NETPR,
            net AS NETWR
        FROM purchases""",
    "BKPF": """
        SELECT BUKRS, BELNR, GJAHR, BLART, dats(day - 2) AS BLDAT, dats(day) AS BUDAT,
            padded(month(day), 2) AS MONAT, dats(day) AS CPUDT,
            strftime(day + to_seconds(28800 + draw(BELNR, 'time', 36000)), '%H%M%S') AS CPUTM,
            clerk(BELNR) AS USNAM, if(BLART = 'KR', 'FB60', 'F110') AS TCODE,
            if(BLART = 'KR', 'INV-' || padded(n, 7), '') AS XBLNR, goods AS BKTXT, WAERS, 1 AS KURSF
        FROM documents""",
    "BSEG": """
        SELECT BUKRS, BELNR, GJAHR, BUZEI, BSCHL, KOART, SHKZG, HKONT, goods AS SGTXT,
            CASE BSCHL WHEN '81' THEN net WHEN '40' THEN tax ELSE net + tax END AS DMBTR, DMBTR AS WRBTR,
            if(KOART = 'K' AND is_paid, dats(paid), '00000000') AS AUGDT, AUGDT AS AUGCP,
            if(KOART = 'K' AND is_paid, payment, '') AS AUGBL, if(KOART = 'K', LIFNR, '') AS LIFNR,
            if(BSCHL = '31', dats(day), '00000000') AS ZFBDT, if(BSCHL = '31', 'NT30', '') AS ZTERM,
            if(BSCHL = '81', quantity, 0) AS MENGE, if(BSCHL = '81', EBELN, '') AS EBELN,
            if(BSCHL = '81', '00010', '00000') AS EBELP
        FROM documents JOIN (VALUES
            ('KR', '001', '31', 'K', 'H', '0000160000'),
            ('KR', '002', '81', 'S', 'S', '0000400000'),
            ('KR', '003', '40', 'S', 'S', '0000154000'),
            ('KZ', '001', '25', 'K', 'S', '0000160000'),
            ('KZ', '002', '50', 'S', 'H', '0000113100')
        ) AS lines(BLART, BUZEI, BSCHL, KOART, SHKZG, HKONT) USING (BLART)""",
}


def generate_company(invoices: int = 2_000, seed: int = 1, layouts: Mapping[str, Table] | None = None) -> Database:
    """`layouts` may widen tables to all of SAP's fields; the added ones hold initial values."""
    database = Database(seed)
    database.query(_SETUP.format(seed=seed, invoices=invoices, vendors=max(20, invoices // 25)))
    for table in LAYOUTS:
        database.create((layouts or {}).get(table.name, table))
        client = f"'{CLIENT}' AS MANDT, " if table.column("MANDT") else ""
        key = ", ".join(column.sql for column in table.columns if column.key)
        database.insert(table.name, f"SELECT {client}* FROM ({_ROWS[table.name]}) ORDER BY {key}")
    return database
