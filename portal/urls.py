from typing import Any

from django.urls import URLPattern, include, path, re_path

from portal import responses
from portal.views import (
    accounts,
    bookings,
    channels,
    dimensions,
    docs,
    keys,
    overview,
    rehearsal,
    requests,
    shedding,
    team,
)

DIMENSION = "dimensions/<slug:carrier>/<slug:action>/"
CHANNEL = "notifications/<int:channel>/"


def page(route: str, view: Any, name: str) -> URLPattern:
    function = view.as_view() if hasattr(view, "as_view") else view
    return path(route, responses.protected(function), name=name)


of_an_account = [
    page("", overview.Overview, "overview"),
    page("dimensions/", dimensions.Dimensions, "dimensions"),
    page("dimensions/hourly.csv", dimensions.HourlyCounts, "all_hourly_counts"),
    page(DIMENSION, dimensions.DimensionDetail, "dimension"),
    page(DIMENSION + "hourly.csv", dimensions.HourlyCounts, "hourly_counts"),
    page("shedding/", shedding.Shedding, "shedding"),
    page("bookings/", bookings.Bookings, "bookings"),
    page("statement/", bookings.Statement, "statement"),
    page("statement.csv", bookings.StatementFile, "statement_file"),
    page("keys/", keys.Keys, "keys"),
    page("keys/new/", keys.CreateKey, "create_key"),
    page("keys/<slug:key>/rotate/", keys.RotateKey, "rotate_key"),
    page("keys/<slug:key>/revoke/", keys.RevokeKey, "revoke_key"),
    page("notifications/", channels.Channels, "channels"),
    page("notifications/new/", channels.AddChannel, "add_channel"),
    page(CHANNEL, channels.ChannelLog, "channel"),
    page(CHANNEL + "edit/", channels.EditChannel, "edit_channel"),
    page(CHANNEL + "test/", channels.SendTest, "send_test"),
    page(CHANNEL + "confirm/", channels.SendConfirmation, "send_confirmation"),
    page(CHANNEL + "enable/", channels.EnableChannel, "enable_channel"),
    page(CHANNEL + "disable/", channels.DisableChannel, "disable_channel"),
    page(CHANNEL + "rotate/", channels.RotateSecret, "rotate_secret"),
    page(CHANNEL + "remove/", channels.RemoveChannel, "remove_channel"),
    page(CHANNEL + "<int:delivery>/", channels.DeliveryDetail, "delivery"),
    page(CHANNEL + "<int:delivery>/resend/", channels.Resend, "resend"),
    page("rehearsal/", rehearsal.Rehearsal, "rehearsal"),
    page("rehearsal/new/", rehearsal.StartRehearsal, "start_rehearsal"),
    page("rehearsal/<int:force>/end/", rehearsal.EndRehearsal, "end_rehearsal"),
    page("requests/", requests.Requests, "requests"),
    page("requests/go-live/", requests.GoLive, "go_live"),
    page("requests/raise-cap/", requests.RaiseCap, "raise_cap"),
    page("team/", team.Team, "team"),
    page("team/invite/", team.Invite, "invite"),
    page("team/invitations/<int:invitation>/withdraw/", team.WithdrawInvitation, "withdraw_invitation"),
    page("team/<int:member>/role/", team.ChangeRole, "change_role"),
    page("team/<int:member>/remove/", team.RemoveMember, "remove_member"),
    page("guide/", docs.Guide, "guide"),
    page("reference/", docs.Reference, "reference"),
    page("reference/<operation>/", docs.Operation, "operation"),
    page("changelog/", docs.Changelog, "changelog"),
]

app_name = "l2b_portal"
urlpatterns = [
    page("", accounts.home, "home"),
    page("login/", accounts.Login, "login"),
    page("logout/", accounts.Logout, "logout"),
    page("password/", accounts.ChangePassword, "change_password"),
    page("password/forgot/", accounts.forgot_password, "forgot_password"),
    page("password/reset/<uidb64>/<token>/", accounts.ResetPassword, "reset_password"),
    page("join/<token>/", accounts.join, "join"),
    page("clients/<client>/", accounts.client_home, "client"),
    path("clients/<client>/<environment>/", include(of_an_account)),
    # Only under the portal's own names, since a project may mount other pages at the same prefix.
    re_path(r"^(?:clients|join|login|password)(?:/|$)", responses.protected(responses.mistyped)),
]
