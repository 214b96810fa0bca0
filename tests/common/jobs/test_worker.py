from maskwright.common.jobs.worker import Rest


def test_a_rest_is_due_only_after_work_and_then_a_whole_pause():
    rest = Rest(60)
    for jobs, is_busy, now, is_due in [
        (0, False, 1000, False),  # it has loaded nothing
        (1, True, 1001, False),
        (1, True, 1100, False),  # one long job
        (1, False, 1150, False),
        (2, False, 1170, False),  # a job came and went between two looks
        (2, False, 1229, False),
        (2, False, 1231, True),
    ]:
        rest.note(jobs, is_busy, now)
        assert rest.is_due == is_due, now
