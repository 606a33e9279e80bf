"""Open models through transformers, in this process or on a Dask cluster. Importing this loads no torch."""

from pathlib import Path

from asyncbench.adapters.local.in_process import InProcessAdapter
from asyncbench.adapters.local.settings import EngineSettings, require_torch
from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import require_extra
from asyncbench.core.messages import Adapter


def local_adapter(spec: RunSpec, *, scheduler: str | None = None, trust_remote_code: bool = False) -> Adapter:
    folder = Path(spec.model).expanduser()
    settings = EngineSettings(
        # A worker has a working directory of its own.
        model=str(folder.absolute()) if folder.is_dir() else spec.model,
        max_tokens=spec.max_tokens,
        temperature=spec.temperature,
        dtype=spec.dtype,
        processor_option=spec.processor_option,
        trust_remote_code=trust_remote_code,
        attributes=spec.attributes,
    )
    if scheduler is None:
        require_torch("The transformers provider")
        return InProcessAdapter(settings)
    require_extra("cluster", "distributed", purpose="--scheduler")
    from asyncbench.adapters.local.cluster import ClusterAdapter

    return ClusterAdapter(settings, scheduler)
