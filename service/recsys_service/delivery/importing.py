"""Writing a checked spreadsheet of alerts, and the digests that it asks for. Doing it again changes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from recsys.errors import InvalidInput
from recsys_profiles.channels import Channel
from recsys_service.alerts.saving import MAX_ALERTS, as_given, check_new_examples, save_alerts
from recsys_service.callers import OPERATOR
from recsys_service.delivery.channels import MAX_CHANNELS, start_channel
from recsys_service.delivery.digests import Digest
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.mailing import missing_settings
from recsys_service.delivery.moving import change_digest, pass_on
from recsys_service.importing import Advance
from recsys_service.reading.alerts import AlertRow
from recsys_service.service import Service

_AT_ONCE = 1000


@dataclass
class _Move:
    """What happens to one user's digests."""

    user: str
    held: list[tuple[Channel, Digest]] = field(default_factory=list)  # each as it is to be: with no alerts, it goes
    added: list[Digest] = field(default_factory=list)


class AlertImport:
    """Making one checks the rows against the store, and writes nothing."""

    def __init__(self, service: Service, rows: Sequence[AlertRow]) -> None:
        if any(row.digest for row in rows) and (cause := missing_settings(service.settings)):
            raise InvalidInput(f"{cause}; or leave the addresses out with --column address=")
        self._service, self._count = service, len(rows)
        self._new: list[AlertRow] = []
        self._moves: list[_Move] = []
        self._mailed_anew: set[tuple[str, str]] = set()
        self.notes: list[str] = []
        by_user = defaultdict(list)
        for row in rows:
            by_user[row.alert.user].append(row)
        for user, own in by_user.items():
            self._plan_alerts(user, own)
            self._plan_digests(user, [row for row in own if row.digest or row.is_unmailed])

    def write(self, advance: Advance) -> int:
        """Returns how many rows changed anything."""
        advance(self._count - len(self._new))
        for start in range(0, len(self._new), _AT_ONCE):
            part = [row.alert for row in self._new[start : start + _AT_ONCE]]
            save_alerts(self._service, part, OPERATOR, check=False)  # `_plan_alerts` has seen to the examples
            advance(len(part))
        for move in self._moves:
            self._move(move)
        return len(self._mailed_anew | {(row.alert.user, row.alert.name) for row in self._new})

    def _move(self, move: _Move) -> None:
        """Nothing is taken from a digest before its waiting matches have their new place."""
        service, had = self._service, {channel.id: set(channel.fields["spec"]["alerts"]) for channel, _ in move.held}
        leaving = set().union(*(had[channel.id] - set(spec.alerts) for channel, spec in move.held))
        homes = move.held + [(start_channel(service, move.user, spec, OPERATOR), spec) for spec in move.added]
        for (source, kept), (target, spec) in permutations(homes, 2):
            if moved := (had.get(source.id, set()) - set(kept.alerts)) & set(spec.alerts):
                pass_on(service, source, target, moved, had.get(target.id, set()) - leaving)
        for channel, spec in move.held:
            if not spec.alerts:
                service.store.channels.remove(channel)
            elif spec != spec_of(channel):
                change_digest(service, channel, spec)

    def _plan_alerts(self, user: str, rows: Sequence[AlertRow]) -> None:
        held = {alert.fields["name"]: as_given(alert) for alert in self._service.store.alerts.of(user)}
        if len(held.keys() | {row.alert.name for row in rows}) > MAX_ALERTS:
            raise InvalidInput(f"{user!r} would have more than {MAX_ALERTS:,} alerts")
        new = {
            row.alert.name: row
            for row in rows
            if held.get(row.alert.name) != row.alert.model_dump(exclude_defaults=True)
        }
        for row in new.values():
            if row.alert.examples:
                check_new_examples(self._service, row.alert, OPERATOR)
        self._new += new.values()

    def _plan_digests(self, user: str, rows: Sequence[AlertRow]) -> None:
        """An alert that the file mails, or stops mailing, leaves any other digest that the operator made for it."""
        channels = self._service.store.channels.of([user]) if rows else []
        digests = [(channel, spec) for channel in channels if isinstance(spec := spec_of(channel), Digest)]
        gone = {spec.address.lower() for channel, spec in digests if channel.fields.get("held") == "unsubscribed"}
        active = [(channel, spec) for channel, spec in digests if "held" not in channel.fields]
        ours = [(channel, spec) for channel, spec in active if spec.confirmed and spec.alerts]
        others = [spec for _, spec in active if not (spec.confirmed and spec.alerts)]
        wanted = self._wanted(rows, gone, others)
        named, move = {row.alert.name for row in rows}, _Move(user)
        joining = [wanted.pop(spec.terms, None) for _, spec in ours]
        for (channel, spec), joiner in zip(ours, joining, strict=True):
            new = _with_alerts(spec, set(spec.alerts) - named | set(joiner.alerts if joiner else ()))
            self._mailed_anew |= {(user, name) for name in set(new.alerts) ^ set(spec.alerts)}
            # At the same address it changes its schedule instead of going, so its links to unsubscribe still work.
            heir = next((one for one in wanted.values() if one.address.lower() == spec.address.lower()), None)
            if heir and not new.alerts:
                new = wanted.pop(heir.terms)
                self._mailed_anew |= {(user, name) for name in new.alerts}
            move.held.append((channel, new))
        if len(channels) + len(wanted) - sum(not spec.alerts for _, spec in move.held) > MAX_CHANNELS:
            raise InvalidInput(f"{user!r} would have more than {MAX_CHANNELS} channels")
        move.added = list(wanted.values())
        self._mailed_anew |= {(user, name) for spec in move.added for name in spec.alerts}
        self._moves.append(move)

    def _wanted(self, rows: Sequence[AlertRow], gone: set[str], others: Sequence[Digest]) -> dict[object, Digest]:
        """The digests that the rows need, by their terms. The `others` are the user's own, or for all alerts."""
        wanted: dict[object, Digest] = {}
        for row in rows:
            digest, name = row.digest, row.alert.name
            also = {spec.terms: spec.address for spec in others if spec.covers([name])}
            if digest and digest.address.lower() in gone:
                self.notes.append(f"{digest.address} has unsubscribed, and gets no digest of {name!r}")
            elif digest and not also.pop(digest.terms, None):
                earlier = wanted.get(digest.terms, digest)
                wanted[digest.terms] = _with_alerts(earlier, {*earlier.alerts, name})
            self.notes += [f"{to} still gets {name!r}, by a digest that no import changes" for to in also.values()]
        return wanted


def _with_alerts(digest: Digest, names: set[str]) -> Digest:
    return digest.model_copy(update={"alerts": sorted(names)})
