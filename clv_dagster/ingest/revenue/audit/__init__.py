"""The unused columns of revenue: any that could change MRR, by its header or its values, stops the run."""

from clv_dagster.ingest.revenue.audit import amounts, rows
from clv_dagster.ingest.revenue.audit.findings import list_set_values
from clv_dagster.ingest.typed_table import TypedTable


def audit_unused_columns(table: TypedTable) -> None:
    for index, header in table.list_unused_columns():
        values = list_set_values(table, index)
        if not values or index in table.explained_indexes:
            continue
        for effect, remedies in filter(
            None, (audit(table, index) for audit in (*amounts.AUDITS, *rows.AUDITS))
        ):
            table.raise_error(
                f"column {header!r}, with values such as {values[0][:40]!r}, {effect}, and is not understood."
                + " Apply it in a query under [queries] in clv.toml." * (not remedies),
                remedies | {"If it has no effect on MRR": table.get_ignoring_changes(index)},
            )
