from ratelimits.conf import Setting, Settings


class SandboxSettings(Settings):
    sandbox_slow_seconds = Setting(8, minimum=0)
    sandbox_max_records = Setting(1000, minimum=1)


conf = SandboxSettings()
