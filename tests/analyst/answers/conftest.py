import pytest
import towns


@pytest.fixture(scope="package")
def rates_model(tmp_path_factory):
    return towns.fit(tmp_path_factory.mktemp("rates"), "--of=1", "--outcome=asthma")


@pytest.fixture(scope="package")
def order_model(tmp_path_factory):
    return towns.fit(tmp_path_factory.mktemp("order"), "--most-positive=highest")
