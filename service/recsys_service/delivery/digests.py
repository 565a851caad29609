"""Daily and weekly digests by mail, to addresses whose owners want them."""

import hmac
import re
import secrets
from collections.abc import Collection, Sequence
from typing import Annotated, Any, ClassVar, Literal

import httpx
import jinja2
from email_validator import validate_email
from pydantic import AfterValidator, Field

from recsys.content.markup import plain_title
from recsys.errors import InvalidInput, NotFound
from recsys_profiles.channels import Channel
from recsys_service.alerts.inbox import describe_entry
from recsys_service.callers import Caller
from recsys_service.delivery.base import ChannelSpec, DeliveryFailed, Row, Weekday, message_id
from recsys_service.delivery.mailing import missing_settings, one_line, send_mail
from recsys_service.fields import DAY
from recsys_service.service import Service
from recsys_service.sources.sanitizing import web_url

INVITATIONS = 3
"""How many mails that ask for confirmation a user can cause in a day, and a mailbox can get in a week."""

Action = Literal["confirm", "unsubscribe"]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("recsys_service.delivery"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters |= {"one_line": one_line, "plain_title": plain_title, "web_url": web_url}


def _check_address(given: str) -> str:
    found = validate_email(given.strip(), allow_smtputf8=False, check_deliverability=False, globally_deliverable=False)
    return str(found.ascii_email)


class Digest(ChannelSpec):
    """A mail with the day's or the week's matches, the best first."""

    entries_a_message: ClassVar[int] = 200

    kind: Literal["digest"]
    address: Annotated[str, Field(max_length=320), AfterValidator(_check_address)]
    frequency: Literal["daily", "weekly"] = "daily"
    weekday: Weekday = Field("monday", description="For a weekly digest")
    confirmed: bool = Field(False, description="The operator vouches for the address. Needs the service's key")

    @property
    def receiver(self) -> str:
        return "the mail server"

    @property
    def days(self) -> int:
        return 7 if self.frequency == "weekly" else 1

    @property
    def terms(self) -> tuple[Any, ...]:
        """Digests with the same terms reach one mailbox at one time."""
        weekday = self.frequency == "weekly" and self.weekday
        return self.address.lower(), weekday, self.hour, self.timezone, self.per_day

    def covers(self, alerts: Collection[str]) -> bool:
        """As in `alerts`, none means all."""
        return not self.alerts or (bool(alerts) and set(self.alerts).issuperset(alerts))

    def overlaps(self, alerts: Collection[str]) -> bool:
        return not self.alerts or not alerts or not set(self.alerts).isdisjoint(alerts)

    def sends_on(self, weekday: Weekday) -> bool:
        return self.frequency == "daily" or weekday == self.weekday

    def start(self, service: Service, user: str, caller: Caller) -> dict[str, Any]:
        if cause := missing_settings(service.settings):
            raise InvalidInput(cause, field="kind")
        fields = {"link_key": secrets.token_hex(16)}
        if self.confirmed:
            caller.must_be_operator("vouching for an address")
            return fields
        count_use = service.store.channels.count_use
        if count_use(f"invitations by {user}", DAY) > INVITATIONS:
            raise InvalidInput(f"a user can ask for {INVITATIONS} confirmations a day: try tomorrow", field="address")
        mailbox = re.sub(r"\+[^@]*|\.", "", self.address.lower())  # many hosts ignore dots and +tags
        if count_use(f"invitations to {mailbox}", 7 * DAY) > INVITATIONS:
            raise InvalidInput(f"this address has been asked to confirm {INVITATIONS} times this week", field="address")
        return fields | {"held": "unconfirmed", "uninvited": True}

    def invite(self, service: Service, channel: Channel) -> None:
        """The mail holds no text of the user's, so it is of no use to a spammer."""
        link = _link(service, channel, "confirm")
        self._mail(service, message_id(channel, []), "Confirm your digest of alerts", "invitation", {}, link=link)

    def send(self, service: Service, channel: Channel, rows: Sequence[Row]) -> None:
        link = _link(service, channel, "unsubscribe")
        headers = {"List-Unsubscribe": f"<{link}>"}
        if link.startswith("https:"):  # RFC 8058 allows no other
            headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        names = ", ".join(dict.fromkeys(name for entry, _ in rows for name in entry.alerts))
        subject = f"{len(rows)} new for {names if len(names) <= 80 else names[:79] + '…'}"
        matches = [describe_entry(*row) for row in rows]
        # Mail hosts drop a message whose id they have seen, which is wrong for one that was asked for again.
        name = message_id(channel, rows) + str(channel.fields.get("resent", ""))
        self._mail(service, name, subject, "digest", headers, link=link, matches=matches)

    def _mail(
        self, service: Service, name: str, subject: str, template: str, headers: dict[str, str], **values: Any
    ) -> None:
        text, html = (
            _TEMPLATES.get_template(f"{template}.{ending}").render(values, frequency=self.frequency)
            for ending in ("txt", "html")
        )
        send_mail(service.settings, self.address, name, subject, text, html, headers)


def check_link(service: Service, channel_id: str, action: Action, signature: str) -> Channel:
    channel = service.store.channels.find(channel_id)
    is_ours = channel and "link_key" in channel.fields
    if not (channel and is_ours and hmac.compare_digest(signature.encode(), _sign(channel, action).encode())):
        raise NotFound("this link is not valid; its digest may have been removed")
    return channel


def _link(service: Service, channel: Channel, action: Action) -> str:
    if cause := missing_settings(service.settings):
        raise DeliveryFailed(cause)
    base = str(httpx.URL(service.settings.public_url or "")).rstrip("/")
    return f"{base}/digests/{channel.id}/{action}/{_sign(channel, action)}"


def _sign(channel: Channel, action: Action) -> str:
    return hmac.new(channel.fields["link_key"].encode(), action.encode(), "sha256").hexdigest()[:32]
