"""compose.yaml agrees with the image, and keeps the admin key to Memstrata."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def test_only_the_proxy_and_the_worker_get_the_admin_key():
    holders = {name for name, service in SERVICES.items() if re.search("MEMSTRATA_API_KEY|env_file", str(service))}
    assert holders == {"proxy", "worker"}


def test_the_settings_file_is_mounted_where_the_image_looks_for_it():
    folder = re.findall(r"^WORKDIR (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
    for name in ("proxy", "worker"):
        [mount] = [each for each in SERVICES[name]["volumes"] if isinstance(each, dict)]
        assert (mount["source"], mount["target"]) == ("./memstrata.toml", f"{folder}/memstrata.toml")


def test_milvus_has_the_minor_version_of_its_client():
    [version] = re.findall(r"^pymilvus==(\d+\.\d+)\.", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert SERVICES["milvus"]["image"].startswith(f"milvusdb/milvus:v{version}.")
