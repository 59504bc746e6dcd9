import importlib.util
import os
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from graph_checks import checked

from hls4ml_q import lowering, passes
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.reference.call import USER_OPS
from hls4ml_q.system.templating import USER_HEADERS, USER_TEMPLATES

pytest.register_assert_rewrite("hls_checks", "rtl_checks")


@pytest.fixture(scope="session", autouse=True)
def checked_passes():
    with (
        mock.patch.object(passes, "PASSES", tuple(map(checked, passes.PASSES))),
        mock.patch.multiple(
            lowering, lower=checked(lowering.lower), LAYER_PASSES=[*map(checked, lowering.LAYER_PASSES)]
        ),
    ):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder with trained models and vendor reports, which are not part of the repository."""
    folder = os.environ.get("HLS4ML_Q_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set HLS4ML_Q_SHARED to the folder that holds models/ and vendor-reports/")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def amd_headers():
    """AMD's ap_int, ap_fixed and hls_stream headers, as the hls4ml package ships them."""
    spec = importlib.util.find_spec("hls4ml")
    if spec is None:
        pytest.skip("install hls4ml, whose wheel holds AMD's headers")
    return Path(spec.origin).parent / "templates" / "vivado" / "ap_types"


@pytest.fixture
def folder(tmp_path):
    """For a project, with characters that Tcl and shells treat specially."""
    return tmp_path / "my project [1] $x"


@pytest.fixture
def own_registry():
    """Ops that the test registers are gone after it."""
    with ExitStack() as stack:
        for table in CONVERTERS, USER_OPS, USER_TEMPLATES, USER_HEADERS:
            stack.enter_context(mock.patch.dict(table))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every tool, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
