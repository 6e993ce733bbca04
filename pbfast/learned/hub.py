"""Pretrained networks of `timm`, whose weights come from huggingface.co once."""

from pathlib import Path
from typing import Any

# Of the networks that our defaults and published figures rest on.
_REVISIONS = {
    "vit_base_patch14_reg4_dinov2.lvd142m": "3b06466a5548c52b8b98822e1390987695fcbf82",
    "vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}


def fetched(name: str, **options: Any) -> Any:
    """Given a commit's hash, the hub's client reads its cache without asking the hub."""
    import timm
    from huggingface_hub import constants, try_to_load_from_cache

    repository, source = f"timm/{name}", {}
    cached = try_to_load_from_cache(repository, "model.safetensors")
    revision = _REVISIONS.get(name, Path(cached).parent.name if isinstance(cached, str) else None)
    if revision:
        source["hf_hub_id"] = f"{repository}@{revision}"
    try:
        return timm.create_model(name, True, pretrained_cfg_overlay=source, **options)
    except (OSError, RuntimeError) as error:
        raise OSError(
            f"{repository} is not in {constants.HF_HUB_CACHE}, and could not be fetched from "
            "huggingface.co. Run once with a network, or copy the folder "
            f"models--timm--{name} there from a machine that has, following its links (cp -rL)"
        ) from error
