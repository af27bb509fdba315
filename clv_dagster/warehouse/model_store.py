"""Fitted models as one-row tables, serialized with skops so that loading one runs no foreign code."""

import sys
from typing import Any

import skops.io

from clv_dagster.errors import UserError
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_identifier

MODELING_PACKAGE = "clv_dagster.modeling."
LIBRARY_CLASSES = {
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "sklearn.tree._tree.Tree",
}


def store_model(warehouse: Warehouse, name: str, model: Any) -> None:
    warehouse.store_table(name, "select ? as model", skops.io.dumps(model))


def load_model(warehouse: Warehouse, name: str) -> Any:
    data = warehouse.fetch_scalar(f"select model from {quote_identifier(name)}")
    try:
        return skops.io.loads(data, trusted=[*LIBRARY_CLASSES, *_list_modeling_classes()])
    except skops.io.exceptions.UntrustedTypesFoundException as error:
        raise UserError(
            f"The stored {name} is not one of our models. {error} Retrain with `clv run`."
        ) from None


def _list_modeling_classes() -> list[str]:
    """The classes that `modeling` defines. skops would resolve a name that a module only imports, too."""
    return [
        f"{module_name}.{name}"
        for module_name, module in list(sys.modules.items())
        if module_name.startswith(MODELING_PACKAGE)
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module_name
    ]
