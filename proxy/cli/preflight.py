"""What must hold before a proxy starts to serve."""

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from proxy.cli.listener import is_loopback


async def check_start(config: Config) -> None:
    if not (config.api_key or is_loopback(config.host)):
        raise BadConfig(f"Listening on {config.host} needs a key: set MEMSTRATA_API_KEY.")
