"""What tests add to the host project."""

import os

from django.db import connection
from django.http import HttpResponse
from django.urls import include, path


def name_the_worker(get_response):
    def middleware(request):
        response = get_response(request)
        response["X-Worker"] = os.getpid()
        return response

    return middleware


def echo_through_the_database(request, number):
    with connection.cursor() as cursor:
        cursor.execute("SELECT %s, pg_sleep(0.01)", [number])
        return HttpResponse(cursor.fetchone()[0])


urlpatterns = [path("echo/<int:number>", echo_through_the_database), path("", include("agency.urls"))]
