from ratelimits.conf import Setting, Settings


class WebhookSettings(Settings):
    public_url = Setting("")
    outbound_allow = Setting[list[str]]([])
    outbound_seconds = Setting(10, minimum=1)
    max_senders = Setting(100, minimum=2)
    max_channels = Setting(10, minimum=1)

    def link(self, path: str) -> str:
        """The public address of one of the site's pages, or "" if it is not known."""
        return self.public_url.rstrip("/") + path if self.public_url and path else ""


conf = WebhookSettings()
