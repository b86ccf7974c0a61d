from ratelimits.conf import Setting, Settings

MEGABYTE = 1024 * 1024


class L2BSettings(Settings):
    evaluation_seconds = Setting(300, minimum=1)
    max_tokens = Setting(200_000, minimum=1)
    max_degraded_bytes = Setting(64 * MEGABYTE, minimum=1)
    max_reuse_bytes = Setting(256 * MEGABYTE, minimum=1)
    max_request_bytes = Setting(2 * MEGABYTE, minimum=1)
    max_response_bytes = Setting(64 * MEGABYTE, minimum=1)
    max_header_bytes = Setting(32 * 1024, minimum=1024)
    max_calls_in_flight = Setting(20_000, minimum=16)
    max_bytes_in_flight = Setting(384 * MEGABYTE, minimum=MEGABYTE)
    partner_timeout_seconds = Setting(30, minimum=1)
    public_url = Setting("")
    max_json_depth = Setting(64, minimum=1)
    max_xml_marks = Setting(20_000, minimum=100)


conf = L2BSettings()
