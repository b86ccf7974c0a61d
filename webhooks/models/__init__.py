from webhooks.models.channels import Channel
from webhooks.models.deliveries import Attempt, Delivery, Occasion

__all__ = ["Attempt", "Channel", "Delivery", "Occasion"]
