"""A Serve config, a model and a runtime env that use every key, and edits of them."""

import copy

ENV = {
    "working_dir": "https://example.com/app.zip?v=1",
    "py_modules": ["s3://bucket/lib.whl", "local:///opt/lib"],
    "pip": {"packages": ["a"], "pip_check": False, "pip_version": "==24", "pip_install_options": ["-q"]},
    "env_vars": {"DAY": "monday"},
    "config": {"setup_timeout_seconds": 60, "eager_install": True, "log_files": ["a.log"]},
    "excludes": ["*.bin"],
    "preload_modules": ["os.path"],
}
OTHER_ENVS = [
    {"uv": {"packages": ["a"], "uv_check": True, "uv_version": "==1", "uv_pip_install_options": ["-q"]}},
    {"conda": {"dependencies": ["a"]}},
    {"image_uri": "example.com/app:1", "env_vars": {"A": "1"}},
]
LOGGING = {
    "encoding": "JSON",
    "log_level": "DEBUG",
    "logs_dir": "/logs",
    "enable_access_log": False,
    "additional_log_standard_attrs": ["module"],
}
SCALED = {
    "name": "scaled",
    "num_replicas": "auto",
    "autoscaling_config": {
        "min_replicas": 2,
        "initial_replicas": 2,
        "max_replicas": 4,
        "target_ongoing_requests": 2,
        "upscale_delay_s": 1,
        "downscale_delay_s": 1,
        "downscale_to_zero_delay_s": 1,
        "upscaling_factor": 1,
        "downscaling_factor": 1,
        "look_back_period_s": 30,
        "metrics_interval_s": 5,
        "smoothing_factor": 1,
        "upscale_smoothing_factor": 1,
        "downscale_smoothing_factor": 1,
        "aggregation_function": "max",
    },
    "gang_scheduling_config": {
        "gang_size": 2,
        "gang_placement_strategy": "SPREAD",
        "runtime_failure_policy": "RESTART_GANG",
    },
    "request_router_config": {"request_routing_stats_period_s": 1, "max_backoff_s": 1},
    "backpressure_config": {"status_code": 429, "retry_after_s": 1},
    "max_ongoing_requests": 5,
    "max_queued_requests": 9,
    "user_config": {"a": 1},
    "rolling_update_percentage": 0.5,
    "max_surge_percent": 10,
    "logging_config": LOGGING,
    "graceful_shutdown_wait_loop_s": 1,
    "graceful_shutdown_timeout_s": 1,
    "health_check_period_s": 1,
    "health_check_timeout_s": 1,
}
BUNDLED = {
    "name": "bundled",
    "num_replicas": 1,
    "ray_actor_options": {"num_cpus": 1, "num_gpus": 1},
    "placement_group_bundles": [{"CPU": 2, "GPU": 1}, {"GPU": 1}],
    "placement_group_strategy": "PACK",
    "placement_group_bundle_label_selector": [{"zone": "in(a,b)"}],
}
PLACED = {
    "name": "placed",
    "max_replicas_per_node": 1,
    "ray_actor_options": {
        "num_cpus": 0.5,
        "memory": 2**28,
        "accelerator_type": "H100",
        "resources": {"TPU": 4},
        "label_selector": {"example.com/zone": "!a"},
        "runtime_env": {"env_vars": {"A": "1"}},
    },
}
APPLICATION = {
    "name": "first",
    "import_path": "app:first",
    "route_prefix": "/first",
    "runtime_env": {"working_dir": "gs://bucket/app.tar.gz", "pip": ["a"]},
    "args": {"size": 1},
    "deployments": [SCALED, BUNDLED, PLACED],
    "external_scaler_enabled": False,
}
CONFIG = {
    "proxy_location": "EveryNode",
    "http_options": {
        "host": "0.0.0.0",
        "port": 8001,
        "root_path": "",
        "request_timeout_s": 5,
        "keep_alive_timeout_s": 5,
        "ssl_keyfile": "/tls/tls.key",
        "ssl_certfile": "/tls/tls.crt",
    },
    "grpc_options": {"port": 9001, "grpc_servicer_functions": ["a.add"], "enable_reflection": False},
    "controller_options": {"runtime_env": {"env_vars": {"A": "1"}}},
    "tracing_config": {"enabled": True, "exporter_import_path": "a:b", "sampling_ratio": 0.5},
    "logging_config": dict(LOGGING),
    "target_capacity": 100,
    "config_id": "one",
    "applications": [APPLICATION, {"import_path": "app.second"}],
}
MODEL = {
    "model_loading_config": {"model_id": "chat", "model_source": "example/chat", "tokenizer_source": "a/b"},
    "engine_kwargs": {"tensor_parallel_size": 2},
    "accelerator_type": "H100",
    "placement_group_config": {"bundles": [{"GPU": 1, "CPU": 1}, {"GPU": 1}], "strategy": "PACK"},
    "deployment_config": {"autoscaling_config": {"min_replicas": 1, "max_replicas": 2}},
    "lora_config": {"dynamic_lora_loading_path": "s3://bucket/lora", "max_num_adapters_per_replica": 2},
    "runtime_env": {"env_vars": {"A": "1"}},
    "llm_engine": "vLLM",
    "log_engine_metrics": True,
}
REMOVED = object()


def places(value, path=()):
    """The path of every value in a document."""
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, each in inner:
        yield (*path, step)
        yield from places(each, (*path, step))


def edited(document, path, value):
    result = holder = copy.deepcopy(document)
    for step in path[:-1]:
        holder = holder[step]
    if value is not REMOVED:
        holder[path[-1]] = value
    elif isinstance(holder, list) or path[-1] in holder:
        del holder[path[-1]]
    return result
