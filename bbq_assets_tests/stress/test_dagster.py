from datetime import timedelta

import dagster as dg
import pytest

from bbq_assets.names import key_for
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import now
from bbq_assets.store.stored import Stored
from bbq_assets_tests.defs.test_assets import failed_checks
from bbq_assets_tests.defs.test_status import gate_column


@pytest.mark.slow
def test_the_sensor_stresses_an_entry_once_its_own_result_is_there(deployment, serve, endpoint):
    entry = {"model": "m", "base_url": endpoint.url, "stress": ["padded"], "refresh": "weekly"}
    serve("padded")
    deployment.write(m=entry)
    assert deployment.launch(deployment.sense()) == ["m"], (
        "its run is green, though its variants have yet to run"
    )
    assert deployment.check_status("scores", "stress", "m") == "FAILED"

    assert deployment.launch(deployment.sense()) == [key_for("m/plain"), key_for("m/padded")]
    assert len(endpoint.requests) == 2 * 96
    runs = deployment.upkeep()
    (check,) = (
        one for one in runs["check_model"].get_asset_check_evaluations() if one.check_name == "stress"
    )
    assert (check.metadata["outcome"].value, check.severity) == ("fail", dg.AssetCheckSeverity.ERROR)
    assert failed_checks(runs["check_model"]) == {"stress"}
    assert gate_column(runs["publish_results"]) == ["NOT PASSED: stress"]
    assert deployment.sense().run_requests == []

    serve()
    assert len(deployment.launch(deployment.schedule(now() + timedelta(days=7)))) == 3
    assert {row.verdict for row in Stored.open(Home(), "m").stress.rows if row.category == "all"} == {"holds"}
    assert len(endpoint.requests) == 4 * 96

    deployment.write(m=entry | {"system": "Be brief."})
    assert [request.partition_key for request in deployment.sense().run_requests] == ["m"]
