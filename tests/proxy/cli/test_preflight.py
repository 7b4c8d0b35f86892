import pytest

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from prompt_layers.operations.keys import create_key
from proxy.cli.preflight import check_start
from proxy.cli.session import open_core


async def test_serving_other_machines_needs_a_key_in_the_settings_or_the_store(tmp_path):
    async with open_core(Config(data_dir=tmp_path, host="0.0.0.0")) as core:
        with pytest.raises(BadConfig, match="needs a key"):
            await check_start(core.config)
        await check_start(Config(redis_url=core.config.redis_url, host="0.0.0.0", api_key="admin"))
        await create_key(core, user="ann", app=None, scope=None)
        await check_start(core.config)
    with pytest.raises(BadConfig, match="none can be read"):
        await check_start(core.config)
