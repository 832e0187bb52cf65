def test_the_demo_prints_what_its_subscriber_receives_and_ends_by_itself(start):
    demo = start("demo")
    assert demo.wait() == 0
    assert "synthetic" in demo.err
    assert "warning" not in demo.err
    alerts = [line.split("ALERT ")[1].split()[0] for line in demo.out.splitlines() if "ALERT" in line]
    assert alerts == ["chimpanzee", "gibbon", "chainsaw", "chimpanzee"]


def test_the_demo_plays_the_users_file(start, data):
    demo = start("demo", data / "apes/gibbon/FemaleGibbon_1.ogg")
    assert demo.wait() == 0
    assert "ALERT gibbon" in demo.out
    assert "synthetic" not in demo.err
