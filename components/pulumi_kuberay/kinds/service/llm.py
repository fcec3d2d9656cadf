"""The `args` of the applications that Ray's own LLM library builds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from pydantic import BeforeValidator, Field

from ...faults import NO_VALUE, Fault, nearest
from ...objects import dig
from ...spec.base import refuse
from ..workload.document import (
    Amount,
    AtLeastOne,
    Late,
    RayModel,
    either,
    is_known,
    is_late,
    key,
    known_items,
    must,
)
from ..workload.runtime_env import RuntimeEnv
from .deployment import DeploymentOptions, Keywords, Strategy, repeated

if TYPE_CHECKING:
    from ... import keywords

# Ray's own list, and A10, which its LLM library takes for A10G.
_ACCELERATOR_TYPES = """
    V100 P100 T4 P4 K80 A10 A10G L4 L40S A100 A100-40G A100-80G H100 H200 H20 B200 B300 GB200 GB300
    RTX-PRO-6000 TPU-V2 TPU-V3 TPU-V4 TPU-V5P TPU-V5LITEPOD TPU-V6E TPU-V7X aws-neuron-core
    AMD-Instinct-MI100 AMD-Instinct-MI210 AMD-Instinct-MI250X AMD-Instinct-MI250X-MI250 AMD-Instinct-MI300A
    AMD-Instinct-MI300X-OAM AMD-Instinct-MI300X-HF AMD-Instinct-MI308X AMD-Instinct-MI325X-OAM
    AMD-Instinct-MI350X-OAM AMD-Instinct-MI355X-OAM AMD-Radeon-R9-200-HD-7900 AMD-Radeon-HD-7900
    Intel-GPU-Max-1550 Intel-GPU-Max-1100 Intel-GAUDI Ascend910B Ascend910B4 MXC500 MXC550 FURIOSA_RNGD
    M1 M1-Pro M1-Max M1-Ultra M2 M2-Pro M2-Max M2-Ultra M3 M3-Pro M3-Max Apple-Silicon
    MOBILINT_ARIES MOBILINT_REGULUS
"""
_BUCKETS = ("s3://", "gs://", "abfss://", "azure://")
_InBucket = Annotated[
    str,
    must(lambda path: path.startswith(_BUCKETS), "is in no bucket", f"start it with {', '.join(_BUCKETS)}"),
]


class CloudMirrorConfig(RayModel):
    """A model in a bucket."""

    is_closed = True

    bucket_uri: Late[str] | None = key("Its folder.")
    extra_files: Late[Sequence[Keywords]] | None = key(
        "Further files, each `{bucket_uri, destination_path}`."
    )

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.CloudMirrorConfigKeys]) -> None: ...


if TYPE_CHECKING:
    _Source = str | CloudMirrorConfig
else:
    _Source = Annotated[
        Any,
        either(
            str | CloudMirrorConfig, {str: str, Mapping | CloudMirrorConfig: CloudMirrorConfig}, "give a name"
        ),
    ]


def _read_bundle(bundle: object) -> object:
    for name, amount in bundle.items() if isinstance(bundle, Mapping) else ():
        if name != "CPU" and is_known(amount, str):
            refuse(amount, f"is text, which Ray refuses for {name}", "write the number without quotes")
    return bundle


_Bundle = Late[Annotated[Mapping[str, Late[Amount]], BeforeValidator(_read_bundle)]]


class ModelLoadingConfig(RayModel):
    """Which model is served."""

    place, is_closed = "under model_loading_config", True

    model_id: Late[str] = Field(description="The name that requests use.")
    model_source: Late[_Source] | None = key("A Hugging Face name, a path, or a bucket.")
    tokenizer_source: Late[str] | None = key("The tokenizer, if it is elsewhere.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.ModelLoadingConfigKeys]) -> None: ...


class LoraConfig(RayModel):
    """LoRA adapters that are loaded on demand."""

    place, is_closed = "under lora_config", True
    never_blank = ("max_num_adapters_per_replica", "max_download_tries")

    dynamic_lora_loading_path: Late[_InBucket] | None = key("The folder in a bucket that has them.")
    max_num_adapters_per_replica: Late[AtLeastOne] | None = key("The most that one replica holds.")
    download_timeout_s: Late[float] | None = key("How long a download may take.")
    max_download_tries: Late[int] | None = key("How often it is tried.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.LoraConfigKeys]) -> None: ...


class PlacementGroupConfig(RayModel):
    """What one replica of a model reserves, in place of one chip for each worker."""

    place, is_closed = "under placement_group_config", True
    never_blank = ("strategy",)

    bundle_per_worker: _Bundle | None = key("One bundle, repeated for each of the engine's workers.")
    bundles: Late[Sequence[_Bundle]] | None = key("Instead, every bundle.")
    strategy: Late[Strategy] | None = key("How they lie on the pods.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.PlacementGroupConfigKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        if (self.bundle_per_worker is None) == (self.bundles is None):
            yield Fault("bundles", NO_VALUE, "or else bundle_per_worker is required", "give just one of them")

    @property
    def has_no_chips(self) -> bool:
        listed: Sequence[Any] = self.bundles if isinstance(self.bundles, list | tuple) else [self.bundles]
        bundles: list[Any] = [each for each in (self.bundle_per_worker, *listed) if each is not None]
        return not any(is_late(each) or each.get("GPU") or each.get("TPU") for each in bundles)


class LLMDeploymentConfig(DeploymentOptions):
    """The options of the deployment that runs a model."""

    place, is_closed = "under deployment_config", True

    name: Late[str] | None = key("The deployment's name.")
    version: Late[str] | None = key("Its version.")
    max_constructor_retry_count: Late[AtLeastOne] | None = key("How often a replica's start is tried.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.LLMDeploymentConfigKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        yield from super()._conflicts()
        for name in ("placement_group_bundles", "placement_group_strategy"):
            if getattr(self, name) is not None:
                yield Fault(name, NO_VALUE, "is refused for a model", "use placement_group_config")


class LLMConfig(RayModel):
    """One model, and the engine that runs it."""

    place, is_closed = "in an item of llm_configs", True
    other_words = dict.fromkeys(("tensor_parallel_size", "pipeline_parallel_size"), "engine_kwargs")
    never_blank = ("engine_kwargs", "deployment_config", "llm_engine", "experimental_configs")

    model_loading_config: Late[ModelLoadingConfig] = Field(description="The model.")
    engine_kwargs: Keywords | None = key("Arguments of vLLM, such as `tensor_parallel_size`.")
    accelerator_type: Late[str] | None = key("The chip, by Ray's name for it, such as `L4`.")
    accelerator_config: Keywords | None = key("`{kind}`: `gpu`, `cpu`, or `tpu` with a `topology`.")
    placement_group_config: Late[PlacementGroupConfig] | None = key("What a replica reserves.")
    deployment_config: Late[LLMDeploymentConfig] | None = key("Its replicas, and their scaling.")
    runtime_env: Late[RuntimeEnv] | None = key("For the replicas and the engine's workers.")
    lora_config: Late[LoraConfig] | None = key("LoRA adapters.")
    llm_engine: Late[Literal["vLLM"]] | None = key("The engine.")
    server_cls: Late[str] | None = key("The import path of another server.")
    log_engine_metrics: Late[bool] | None = key("Export the engine's metrics.")
    callback_config: Keywords | None = key("A class that is called as a replica starts.")
    experimental_configs: Keywords | None = key("Settings that Ray may yet change.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.LLMConfigKeys]) -> None: ...

    def doubts(self) -> Iterator[Fault]:
        if is_known(chip := self.accelerator_type, str) and chip not in (known := _ACCELERATOR_TYPES.split()):
            fix = (
                f"did you mean {meant}?" if (meant := nearest(chip, known)) else "write it like L4 or TPU-V6E"
            )
            yield Fault("accelerator_type", chip, "is not a type that Ray's LLM library knows", fix)
        own, is_inferred = self.placement_group_config, self.accelerator_config is None
        if is_known(chip, str) and is_inferred and isinstance(own, PlacementGroupConfig) and own.has_no_chips:
            yield Fault("accelerator_type", chip, "is refused beside bundles without chips", "remove it")
        if dig(self.engine_kwargs, "disable_log_stats") is True and self.log_engine_metrics in (None, True):
            yield Fault(
                "engine_kwargs.disable_log_stats", True, "is refused", "add log_engine_metrics: false"
            )


if TYPE_CHECKING:
    _Model = LLMConfig | str
else:
    _Model = Annotated[
        Any, either(LLMConfig | str, {str: str, Mapping | LLMConfig: LLMConfig}, "write key: value pairs")
    ]


class LLMArgs(RayModel):
    """The `args` of `ray.serve.llm:build_openai_app`, and of the builders beside it."""

    place = "under args"

    llm_configs: Late[Sequence[Late[_Model]]] | None = key("The models: each a mapping, or a YAML file.")
    llm_config: Late[_Model] | None = key("The model of `build_dp_openai_app`.")
    prefill_config: Late[_Model] | None = key("The prefill side of `build_pd_openai_app`.")
    decode_config: Late[_Model] | None = key("Its decode side.")
    ingress_deployment_config: Keywords | None = key("Options of the deployment in front of the models.")
    ingress_cls_config: Keywords | None = key("Another class for that deployment.")

    if TYPE_CHECKING:

        def __init__(self, **keys: Unpack[keywords.LLMArgsKeys]) -> None: ...

    def _conflicts(self) -> Iterator[Fault]:
        models = [each.model_loading_config for each in known_items(self.llm_configs, LLMConfig)]
        names = [each.model_id for each in known_items(models, ModelLoadingConfig)]
        yield from repeated("llm_configs", "model_id", names)


class OpenAiArgs(LLMArgs):
    """`build_openai_app` needs models, and takes no key that it does not know."""

    is_closed = True

    def _conflicts(self) -> Iterator[Fault]:
        yield from super()._conflicts()
        if self.llm_configs in (None, [], ()):
            yield Fault("llm_configs", NO_VALUE, "is required", "list at least one model")


def args_model(import_path: object) -> type[LLMArgs] | None:
    """What describes the `args` of an application. None if the user's own code reads them."""
    module, _, builder = (
        str(import_path if is_known(import_path, str) else "").replace(":", ".").rpartition(".")
    )
    builders: dict[str, type[LLMArgs]] = {
        "build_openai_app": OpenAiArgs,
        "build_pd_openai_app": LLMArgs,
        "build_dp_openai_app": LLMArgs,
    }
    return builders.get(builder) if module == "ray.serve.llm" else None
