"""Long lines on a terminal. tests/e2e/test_failures.py has Pulumi show them on one."""

from pulumi_kuberay.text import wrapped

REFUSAL = (
    "error: it is refused:\n  the image example.com/no-such-image:1 cannot be pulled by any of the nodes"
)


def test_a_long_line_breaks_between_words_and_goes_on_indented():
    assert wrapped(REFUSAL, 48).splitlines() == [
        "error: it is refused:",
        "  the image example.com/no-such-image:1 cannot",
        "      be pulled by any of the nodes",
    ]


def test_a_command_stays_whole():
    command = "`pulumi state delete --target-dependents 'urn:pulumi:a::b::kuberay:index:RayCluster::c'`"
    assert wrapped(f"First run {command} there", 40).splitlines() == [
        "First run",
        f"    {command}",
        "    there",
    ]


def test_without_a_terminal_lines_stay_whole():
    assert wrapped(REFUSAL, 0) == REFUSAL
