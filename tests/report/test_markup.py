from pinguard.report.markdown import prose


def test_an_install_command_is_one_code_span_that_can_be_pasted():
    said = prose("apt-get install -y libgl1 libglib2.0-0, or use a twin")
    assert said == "`apt-get install -y libgl1 libglib2.0-0`, or use a twin"
