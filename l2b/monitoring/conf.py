from ratelimits.conf import Setting, Settings


class MonitoringSettings(Settings):
    metrics_token = Setting("")
    access_log = Setting(False)


conf = MonitoringSettings()
