import pytest

from bbq_assets_tests.support.browser import open_page


@pytest.fixture(scope="module")
def browser(results):
    """Opened after the module's evaluations, since Playwright takes this thread's event loop from Dagster."""
    with open_page() as page:
        yield page.context
