import logging

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from ratelimits.encryption import WrongEncryptionKey

logger = logging.getLogger("l2b.encryption")


class UnreadableSecretsMiddleware(MiddlewareMixin):
    """A page that needs a secret under a lost key answers 503. Staff are told the cause and the cure."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        # The gate answers partners' calls itself, in the standard body.
        if not isinstance(exception, WrongEncryptionKey) or hasattr(request, "l2b"):
            return None
        logger.error("%s", exception)
        message = str(exception) if request.user.is_staff else exception.message
        return HttpResponse(message, "text/plain; charset=utf-8", 503)
