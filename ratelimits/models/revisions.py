from django.db import connection, models


class RevisionManager(models.Manager["Revision"]):
    def by_topic(self) -> dict[str, int]:
        return dict(self.values_list("topic", "number"))

    def wait_for_other_writers(self) -> None:
        """Take now, until commit, the lock that any change to configuration takes."""
        with connection.cursor() as cursor:
            cursor.execute("SELECT l2b_lock_configuration()")


class Revision(models.Model):
    """The transaction that last changed a topic's tables. Only triggers write it."""

    topic = models.CharField(max_length=32, primary_key=True)
    number = models.BigIntegerField()

    objects = RevisionManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.topic} {self.number}"
