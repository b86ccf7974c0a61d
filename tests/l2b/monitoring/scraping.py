from prometheus_client.parser import text_string_to_metric_families

TOKEN = "metrics-token"


class Scrape:
    def __init__(self, response):
        assert response.status_code == 200, response.content
        families = text_string_to_metric_families(response.content.decode())
        self.samples = [sample for family in families for sample in family.samples]
        self.names = {sample.name for sample in self.samples}

    def __call__(self, name, **labels):
        """The sum of the series that have these labels."""
        assert name in self.names or name.startswith("l2b_request")
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())
