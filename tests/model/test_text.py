from pinguard.model.text import closest, suggest


def test_a_near_miss_is_answered_with_the_word_that_was_meant():
    assert suggest("drivr", ["arch", "driver"]) == "did you mean `driver`?"
    assert suggest("colour", ["arch", "driver"]) is None


def test_a_higher_cutoff_takes_only_nearer_words():
    assert [closest("drvr", ["driver"], cutoff) for cutoff in (0.7, 0.9)] == ["driver", None]
