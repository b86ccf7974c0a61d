from django.core.cache import cache
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action, api_view
from rest_framework.response import Response
from rest_framework.views import APIView

from agency import airline
from agency.models import Order
from l2b import cancel_booking, protect, record_booking


@protect(search=True, sandbox=True)
@api_view(["POST"])
def search(request):
    if request.l2b.is_sandbox:
        return Response({"routings": []})
    return Response(airline.call("/search.do", fromCity=request.data.get("fromCity")))


def cached_fare(request, carrier):
    fare = cache.get(f"fare:{carrier}")
    return fare and Response(fare)


class Fare(APIView):
    l2b_endpoint = protect(action="VERIFY", carrier="path.carrier", fallback=cached_fare)

    def get(self, request, carrier):
        fare = airline.call("/verify.do", routingIdentifier=carrier)
        cache.set(f"fare:{carrier}", fare, 1800)
        return Response(fare)


class OrderSerializer(serializers.ModelSerializer):
    class Meta:
        model = Order
        fields = ["number", "carrier", "passenger"]


@protect(scope="book")
class Orders(mixins.ListModelMixin, viewsets.GenericViewSet):
    serializer_class = OrderSerializer
    lookup_field = "number"

    def get_queryset(self):
        return Order.objects.filter(client=self.request.l2b.client)

    @protect(scope="book", action="ORDER", carrier="body.carrier", idempotency="required", metered=False)
    def create(self, request):
        serializer = self.get_serializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        placed = airline.call("/order.do", sessionId=serializer.validated_data["carrier"])
        order = serializer.save(client=request.l2b.client, number=placed["orderNo"])
        record_booking(request, order.number, carrier=order.carrier)
        return Response(serializer.data, status=201)

    @action(detail=True, methods=["post"])
    @protect(scope="book", idempotency="required")
    def cancel(self, request, number):
        order = self.get_object()
        airline.call("/cancel.do", orderNo=order.number)
        cancel_booking(request, order.number)
        return Response(status=204)
