"""Changes to the environment, as the doctor and the tuner try and recommend them."""

import shlex
from collections.abc import Mapping

# None unsets the variable.
Settings = Mapping[str, str | None]

# On a node with no InfiniBand card, Open MPI uses UCX only if all three are set.
USE_UCX: Settings = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}


def applied(environment: Mapping[str, str], settings: Settings) -> dict[str, str]:
    return {name: value for name, value in {**environment, **settings}.items() if value is not None}


def as_shell(settings: Settings) -> list[str]:
    return [
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}" for name, value in settings.items()
    ]
