import io
import zipfile
from dataclasses import dataclass

import pytest
import skops.io

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model


@dataclass
class Placeholder:
    pass


def test_class_that_modeling_only_imports_is_not_trusted():
    import clv_dagster.modeling.extras  # noqa: F401, it imports UserError

    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(Placeholder()))) as archive:
        schema = archive.read("schema.json").decode()
    schema = schema.replace("Placeholder", "UserError").replace(__name__, "clv_dagster.modeling.extras")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", schema)

    with Warehouse(Settings()) as warehouse:
        warehouse.store_table("stored", "select ? as model", buffer.getvalue())
        with pytest.raises(UserError, match=r"not one of our models.*extras\.UserError"):
            load_model(warehouse, "stored")
