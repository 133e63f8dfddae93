"""Reads /metrics."""


def scrape(daemon, token=None):
    """Each series, as it is spelled without the prefix, and its value."""
    with daemon.connect("http", token) as http:
        response = http.request("GET", "/metrics").expect(200)
    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    text = response.body.decode()
    assert text.endswith("\n")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    series = {name.removeprefix("recordd_"): float(value) for name, value in samples}
    assert len(series) == len(samples)
    return series
