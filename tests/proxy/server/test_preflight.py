import pytest

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from prompt_layers.operations.account.keys import create_key
from proxy.cli.store_access import open_context
from proxy.server.preflight import check_start


async def test_serving_other_machines_needs_a_key_in_the_settings_or_the_store(tmp_path):
    async with open_context(Config(data_dir=tmp_path, host="0.0.0.0")) as context:
        with pytest.raises(BadConfig, match="needs a key"):
            await check_start(context.config)
        await check_start(Config(redis_url=context.config.redis_url, host="0.0.0.0", api_key="admin"))
        await create_key(context, user="ann", app=None, scope=None)
        await check_start(context.config)
    with pytest.raises(BadConfig, match="none can be read"):
        await check_start(context.config)
