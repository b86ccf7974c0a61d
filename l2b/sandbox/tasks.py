from celery import shared_task
from django.utils import timezone

from l2b.sandbox import inventory
from l2b.sandbox.models import Search
from l2b.sandbox.offers import Form
from l2b.sandbox.shop import Shop


@shared_task(name="l2b.sandbox.run_search", ignore_result=True)
def run_search(search_id: int) -> None:
    waiting = Search.objects.filter(pk=search_id, offer_ids__isnull=True)
    if search := waiting.first():
        shop = Shop(search.account_id, timezone.now())
        found = shop.listing(Form[search.form], inventory.unpack_query(search.query))
        waiting.update(offer_ids=[offer.id for offer in found])
