from datetime import time

import pytest

from recsys.errors import Misconfigured
from recsys_service.settings import load_settings
from recsys_workers.broker import make_celery


@pytest.fixture
def from_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RECSYS_CONFIG", "~/r.toml")

    def load(line):
        (tmp_path / "r.toml").write_text(line)
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("given", "meant"),
    [("3", time(3)), ('"3:30"', time(3, 30)), ("23:15:00", time(23, 15)), ('"04:00"', time(4))],
)
def test_a_time_is_read_as_people_write_it(from_file, given, meant):
    assert from_file(f"train_at = {given}").train_at == meant


def test_a_broker_may_have_alternatives(from_file):
    urls = "amqp://me:p;w@a:5672//;amqp://me:p;w@b:5672//"
    assert from_file(f'broker_url = "{urls}"').broker_url.get_secret_value() == urls


def test_a_key_loses_its_line_ending(from_file):
    assert from_file(r'api_key = "key\r\n"').key() == "key"


@pytest.mark.parametrize(
    "line",
    [
        "train_at = 330",
        "train_at = 3.5",
        "train_at = 24",
        'data_dir = ""',
        'data_dir = "~nobody9/x"',
        'public_url = "example.org"',
        'api_key = " "',
        r'api_key = "SECRET\nmore"',
        'snapshot_url = "s3://key:SECRET/x@bucket"',
        'smtp_host = "smtp://me:SECRET@example.org"',
    ],
)
def test_a_wrong_value_is_refused_by_name(from_file, line):
    with pytest.raises(Misconfigured, match=f"the setting {line.split()[0]} ") as refusal:
        from_file(line)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("setting", ["redis_url", "broker_url"])
@pytest.mark.parametrize("password", ["SECRET/pw", "SECRET#pw", "SECRET?pw", "[SECRET]", "1234/SECRET", "a@SECRET/b"])
def test_a_password_that_breaks_its_url_is_not_printed(from_file, setting, password):
    with pytest.raises(Misconfigured, match="percent-encode") as refusal:
        from_file(f'{setting} = "redis://:{password}@127.0.0.1:1"')
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("url", ["rediss://:a%2F@b@[::1]:1/0?ssl_ca_certs=/ca.pem", "unix:///run/a@b.sock?db=1", ""])
def test_a_sound_url_is_taken(from_file, url):
    assert from_file(f'redis_url = "{url}"').redis_url.get_secret_value() == url


@pytest.mark.parametrize(
    ("scheme", "option"), [("redis", "ssl_ca_certs"), ("rediss", "ssl_ca_cert"), ("rediss", "ssl_cert_reqs")]
)
def test_a_wrong_option_of_redis_is_refused(open_another, shared_redis, scheme, option):
    url = f"{scheme}://127.0.0.1:{shared_redis.port}?{option}=x"
    with pytest.raises(Misconfigured, match="RECSYS_REDIS_URL can't be read"):
        open_another(redis_url=url)
    with pytest.raises(Misconfigured, match="RECSYS_BROKER_URL can't be read"):
        make_celery(open_another(broker_url=url))


@pytest.mark.parametrize(
    ("given", "meant"),
    [("REDIS_URI", "REDIS_URL"), ("DATADIR", "DATA_DIR"), ("APIKEY", "API_KEY"), ("API_KYE", "API_KEY")],
)
def test_a_misspelt_variable_is_refused(monkeypatch, given, meant):
    monkeypatch.setenv(f"RECSYS_{given}", "x")
    with pytest.raises(Misconfigured, match=f"did you mean RECSYS_{meant}"):
        load_settings()


def test_the_variables_of_kubernetes_and_of_scripts_are_left_alone(monkeypatch):
    names = ["URL", "KEY", "API_URL", "LIFELINE", "REDIS_URL_2", "OLD_SNAPSHOT_URL"]
    for service in ("", "API_", "REDIS_", "BROKER_", "SNAPSHOT_", "PUBLIC_", "DATA_"):
        names += [service + ending for ending in ("PORT", "SERVICE_HOST", "SERVICE_PORT", "PORT_80_TCP")]
    for name in names:
        monkeypatch.setenv(f"RECSYS_{name}", "x")
    assert load_settings()
