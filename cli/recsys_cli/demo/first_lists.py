"""Personal lists before the first training, which on a new installation must compile every model."""

from recsys import snapshot
from recsys.collaborative.popular import Popular, PopularSettings
from recsys.content.rocchio import Rocchio
from recsys.ranking.duplicates import Duplicates
from recsys.ranking.recommender import AUTO
from recsys_service.datasets import read_dataset, with_texts
from recsys_service.service import Service
from recsys_service.snapshots import SnapshotFolders
from recsys_service.trained import Trained


def publish_first_models(service: Service) -> None:
    """Rocchio's filter stands in for `auto`, and lists name it: it needs only the items' words."""
    head = service.store.open()
    data, catalogue = read_dataset(service)
    data = with_texts(service, data, catalogue)
    # The API is compiling what profiles need just now, so this core takes the other half.
    Duplicates(data.texts).rehearse(catalogue)
    popular, rocchio = Popular.fit(data.interactions, PopularSettings()), Rocchio(data.texts)
    folders = SnapshotFolders(service.settings, head)
    trained = Trained({AUTO: rocchio, Popular.name: popular}, data.texts, head.revision, data.item_count)
    snapshot.save(folders.path(name := folders.new_name()), trained)
    lease = service.store.jobs.lease()
    with lease.held(wait=True):
        service.store.jobs.publish(lease, name)
