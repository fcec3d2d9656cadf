"""Run with `pytest`: no cluster, and no Pulumi CLI."""

from pathlib import Path

PROGRAM = Path(__file__).with_name("__main__.py")


def test_a_tpu_slice_has_four_hosts_and_the_token_stays_out_of_the_manifest(kuberay):
    kuberay.run(PROGRAM, config={"kubeconfig": "unused"}, secrets={"hf_token": "hunter2"})
    cluster = kuberay.cluster("train")
    assert cluster.groups["tpu"]["numOfHosts"] == 4
    assert "hunter2" not in str(cluster.manifest)
