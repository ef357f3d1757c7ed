"""Generated tables. The seed chooses layout and values, so a fresh seed is an input that nothing was tuned to."""

import random
from dataclasses import replace

from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Column, Table, columns

DOCUMENT_KEY = "*MANDT:CLNT *BUKRS:CHAR4 *BELNR:CHAR10 *GJAHR:NUMC4 *BUZEI:NUMC3"
PERSONAL = [f"P{n}" for n in range(5)]

_KEY_VALUES = {
    "MANDT": "'100'",
    "BUKRS": "(1000 * (1 + n * 3 // {rows}))::VARCHAR",
    "BELNR": "(1900000000 + n // 3)::VARCHAR",
    "GJAHR": "'2026'",
    "BUZEI": "lpad((1 + n % 3)::VARCHAR, 3, '0')",
}


def mixed_layout(seed: int) -> Table:
    """57 fields that just fit one call, as the peers need."""
    rng = random.Random(seed)
    while True:
        types = ["DATS"] * 6 + ["TIMS", "INT4"] + [f"NUMC{rng.randint(2, 10)}" for _ in range(6)]
        types += [rng.choice(["CURR13.2", "QUAN13.3", "DEC9.5"]) for _ in range(8)]
        types += [f"CHAR{rng.choice([1, 1, 2, 3, 4, 4, 6, 10, 10, 18])}" for _ in range(24)] + ["CHAR25"]
        rng.shuffle(types)
        others = [f"F{n}:{type_}" for n, type_ in enumerate(types)] + [f"{name}:CHAR12" for name in PERSONAL]
        found = columns(" ".join([DOCUMENT_KEY, *others]))
        if 480 <= sum(column.length + 1 for column in found) <= 513:
            return Table("ZMIXED", found)


def fill(database: Database, layout: Table, name: str, rows: int, seed: int) -> Table:
    table, rng = replace(layout, name=name), random.Random(seed)
    database.create(table)
    values = ", ".join(f"{_values(column, rng, rows)} AS {column.sql}" for column in table.columns)
    database.insert(name, f"SELECT {values} FROM range({rows}) AS t(n)")
    return table


def _values(column: Column, rng: random.Random, rows: int) -> str:
    if column.key:
        return _KEY_VALUES[column.name].format(rows=rows)
    draw = f"(hash(n + {rng.getrandbits(40)}) >> 1)::BIGINT"
    if column.name in PERSONAL:
        return f"'{column.name}' || {draw} % {max(1, rows // 100)}"
    if column.type == "DATS":
        value = f"strftime(DATE '2023-01-01' + ({draw} % 1400)::INTEGER, '%Y%m%d')"
    elif column.type == "TIMS":
        value = f"strftime(DATE '2023-01-01' + to_seconds({draw} % 86400), '%H%M%S')"
    elif column.sql_type != "VARCHAR":
        # Room is left for point and sign: the peers cannot read a number that overflows.
        size = 10 ** min(column.length - 2, 8) if column.length > column.decimals + 2 else 1
        value = f"({draw} % {size} - {size // 5}) * {10**-column.decimals:.{column.decimals}f}"
    else:
        code = f"{draw} % {min(rng.choice([3, 20, 500, 50_000, 10**9]), 10**column.length)}"
        value = f"upper(md5(({code})::VARCHAR))[:{column.length}]"
        if column.abap_type == "N":
            value = f"lpad(({code})::VARCHAR, {column.length}, '0')"
        elif column.length >= 25:
            value = f"if(n % 10 = 0, 'Gebühr 東京 ', 'Invoice ') || {code}"
    filled = f"hash(n + {rng.getrandbits(40)}) % 100 < {rng.choice([100, 100, 60, 20])}"
    return f"CASE WHEN {filled} THEN ({value})::{column.sql_type} ELSE '{column.initial}' END"
