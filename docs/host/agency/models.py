from django.db import models


class Order(models.Model):
    client = models.CharField(max_length=64)
    carrier = models.CharField(max_length=3)
    passenger = models.CharField(max_length=200)
    number = models.CharField(max_length=32, editable=False)

    def __str__(self):
        return self.number
