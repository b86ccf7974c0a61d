from tests.support.receivers import hook, loopback, mailbox, robot  # noqa: F401
