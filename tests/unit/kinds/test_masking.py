"""What is taken out of the text that a job or a replica has printed."""

from pulumi_kuberay.kinds.workload.masking import Mask


def test_secrets_that_overlap_leave_no_fragment():
    assert Mask(["abcdef", "defghi"])("<abcdefghi> and abcdef") == "<[secret]> and [secret]"


def test_a_field_of_a_json_secret_is_masked_alone():
    assert Mask(['{"user": "etl", "password": "open sesame"}'])("etl: open sesame") == "etl: [secret]"
