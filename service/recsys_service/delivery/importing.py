"""Writing a checked spreadsheet of alerts, and the digests that it asks for. Doing it again changes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from recsys.errors import InvalidInput
from recsys_profiles.channels import Channel
from recsys_service.alerts.saving import MAX_ALERTS, as_given, save_alerts
from recsys_service.callers import OPERATOR
from recsys_service.delivery.channels import MAX_CHANNELS, start_channel
from recsys_service.delivery.digests import Digest
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.mailing import missing_settings
from recsys_service.delivery.moving import change_alerts, pass_on
from recsys_service.importing import Advance
from recsys_service.reading.alerts import AlertRow
from recsys_service.service import Service

_AT_ONCE = 1000


@dataclass
class _Move:
    """What happens to one user's digests."""

    user: str
    held: list[tuple[Channel, set[str]]] = field(default_factory=list)  # each with the alerts that it is to have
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
            self._plan_digests(user, [row for row in own if row.digest])

    def write(self, advance: Advance) -> int:
        """Returns how many rows changed anything."""
        advance(self._count - len(self._new))
        for start in range(0, len(self._new), _AT_ONCE):
            save_alerts(self._service, part := [row.alert for row in self._new[start : start + _AT_ONCE]], OPERATOR)
            advance(len(part))
        for move in self._moves:
            self._move(move)
        return len(self._mailed_anew | {(row.alert.user, row.alert.name) for row in self._new})

    def _move(self, move: _Move) -> None:
        """Nothing is taken from a digest before its waiting matches have their new place."""
        service, had = self._service, {channel.id: set(channel.fields["spec"]["alerts"]) for channel, _ in move.held}
        leaving = set().union(*(had[channel.id] - names for channel, names in move.held))
        homes = move.held + [
            (start_channel(service, move.user, spec, OPERATOR), set(spec.alerts)) for spec in move.added
        ]
        for (source, kept), (target, names) in permutations(homes, 2):
            if moved := (had.get(source.id, set()) - kept) & names:
                pass_on(service, source, target, moved, had.get(target.id, set()) - leaving)
        for channel, names in move.held:
            if not names:
                service.store.channels.remove(channel)
            elif names != had[channel.id]:
                change_alerts(service, channel, names)

    def _plan_alerts(self, user: str, rows: Sequence[AlertRow]) -> None:
        held = {alert.fields["name"]: as_given(alert) for alert in self._service.store.alerts.of(user)}
        if len(held.keys() | {row.alert.name for row in rows}) > MAX_ALERTS:
            raise InvalidInput(f"{user!r} would have more than {MAX_ALERTS:,} alerts")
        new = {
            row.alert.name: row
            for row in rows
            if held.get(row.alert.name) != row.alert.model_dump(exclude_defaults=True)
        }
        self._new += new.values()

    def _plan_digests(self, user: str, rows: Sequence[AlertRow]) -> None:
        """An alert that the file mails leaves any other digest of it that the operator vouched for."""
        channels = self._service.store.channels.of([user]) if rows else []
        held = [(channel, spec) for channel in channels if isinstance(spec := spec_of(channel), Digest)]
        gone = {spec.address.lower() for channel, spec in held if channel.fields.get("held") == "unsubscribed"}
        wanted: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            if row.digest and row.digest.address.lower() in gone:
                self.notes.append(f"{row.digest.address} has unsubscribed, and gets no digest of {row.alert.name!r}")
            elif row.digest:
                wanted[_terms(row.digest)].add(row.alert.name)
        named, count, move = {row.alert.name for row in rows}, len(channels), _Move(user)
        for channel, spec in held:
            if spec.confirmed and "held" not in channel.fields:
                names = set(spec.alerts) - named | wanted.pop(_terms(spec), set())
                if spec.alerts:
                    move.held.append((channel, names))
                    self._mailed_anew |= {(user, name) for name in names ^ set(spec.alerts)}
                    count -= not names
        if count + len(wanted) > MAX_CHANNELS:
            raise InvalidInput(f"{user!r} would have more than {MAX_CHANNELS} channels")
        for terms, names in wanted.items():
            move.added.append(Digest.model_validate_json(terms).model_copy(update={"alerts": sorted(names)}))
            self._mailed_anew |= {(user, name) for name in names}
        self._moves.append(move)


def _terms(digest: Digest) -> str:
    return digest.model_dump_json(exclude={"alerts"})
