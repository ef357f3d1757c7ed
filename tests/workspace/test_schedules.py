from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest
from airflow.timetables.base import TimeRestriction
from dateutil import rrule, tz
from hypothesis import assume, example, given
from hypothesis import strategies as st

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.timetables.calendar import NexusCalendarTimetable
from airflow_provider_nexus.timetables.real_time import NexusRealTimeTimetable
from airflow_provider_nexus.workspace.run_times import RunTimes, real_time_gap
from airflow_provider_nexus.workspace.schedule import WEEKDAYS, Schedule
from tests.support.sap import table

ZONES = st.sampled_from(
    ["UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"]
)
STARTS = st.builds(
    lambda day, hour, minute: datetime.fromisoformat(f"{day} {hour:02}:{minute:02}"),
    st.dates(datetime.fromisoformat("2023-01-01").date(), datetime.fromisoformat("2028-12-31").date()),
    st.sampled_from([0, 1, 2, 2, 3, 12, 23]),
    st.sampled_from([0, 15, 30]),
)
INTERVALS = st.one_of(
    st.fixed_dictionaries({"hourly": st.integers(1, 23)}),
    st.fixed_dictionaries({"daily": st.integers(1, 6)}),
    st.fixed_dictionaries({"weekly": st.lists(st.sampled_from(WEEKDAYS), min_size=1)}),
    st.fixed_dictionaries(
        {
            "monthly": st.fixed_dictionaries(
                {
                    "every": st.integers(1, 12),
                    "days": st.lists(st.sampled_from(["1", "15", "26", "28", "last"]), min_size=1),
                }
            )
        }
    ),
)


def by_rrule(start, zone, interval):
    """The runs of the next four years, or the first 400."""

    def instant(clock):
        return tz.resolve_imaginary(clock.replace(tzinfo=tz.gettz(zone))).astimezone(UTC)

    [(kind, value)] = interval.items()
    if kind == "hourly":
        return list(rrule.rrule(rrule.HOURLY, instant(start), value, count=400))
    if kind == "daily":
        rule = {"freq": rrule.DAILY, "interval": value}
    elif kind == "weekly":
        rule = {"freq": rrule.WEEKLY, "byweekday": [WEEKDAYS.index(day) for day in value]}
    else:
        rule = {
            "freq": rrule.MONTHLY,
            "interval": value["every"],
            "bymonthday": [int(day.replace("last", "-1")) for day in value["days"]],
        }
    later = rrule.rrule(dtstart=start, until=start + timedelta(days=1461), **rule)
    return [instant(clock) for clock in sorted({start, *later})[:400]]


@given(STARTS, ZONES, INTERVALS, st.floats(0, 0.99))
def test_run_times_agree_with_rrule(start, zone, interval, share):
    expected = by_rrule(start, zone, interval)
    times = RunTimes.of(Schedule(start=str(start), timezone=zone, **interval), datetime.now(UTC))
    assert list(islice(times.after(None), len(expected))) == expected

    at = int(share * (len(expected) - 1))
    between = expected[at] + timedelta(minutes=1)
    assert next(times.after(between)) == times.next_due(expected[at], between) == expected[at + 1]
    assert times.next_due(None, between) == expected[at]


@given(STARTS, ZONES, INTERVALS)
@example(datetime.fromisoformat("2027-03-20 02:30"), "Europe/Berlin", {"daily": 1})
def test_a_schedule_that_starts_now_never_drifts_although_each_run_knows_only_the_last(start, zone, interval):
    expected = by_rrule(start, zone, interval)
    schedule, runs = Schedule(timezone=zone, **interval), expected[:1]
    if schedule.local(runs[0]) == start:
        while len(runs) < len(expected):
            runs.append(RunTimes.of(schedule, runs[-1]).next_due(runs[-1], runs[-1]))
        assert [run.replace(microsecond=0) for run in runs] == expected


def test_the_command_prints_the_next_runs_in_the_tasks_zone(project):
    project.task(schedule={"start": "2027-03-27 2:30", "timezone": "Europe/Berlin", "daily": 1})
    assert project.nexus("schedule", "main_task", "--after", "2027-01-01T00:00:00Z", "--count", "3").stdout.split() == [
        "2027-03-27T02:30:00+01:00",
        "2027-03-28T03:30:00+02:00",
        "2027-03-29T02:30:00+02:00",
    ]
    assert project.resolved().task.schedule.summary == "Every day at 02:30 Europe/Berlin"
    project.task(schedule={"start": "2020-01-01"})
    assert project.nexus("schedule", "main_task").stderr == "No run is scheduled.\n"


def test_today_is_the_day_in_the_schedules_zone(serve, project):
    project.sap = serve(table("*ID:DATS", [("20260601",), ("20260602",)]))
    project.now = datetime(2026, 6, 1, 23, tzinfo=UTC)
    project.task({"ZT": {"where": {"ID": "today"}}}, schedule={"timezone": "Europe/Berlin"})
    project.run()
    assert [day.day for day in project.column()] == [2]


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ({"hourly": 24}, "Give 1 to 23 hours."),
        ({"realtime": 60}, "Give 0 to 59 minutes."),
        ({"realtime": 0, "daily": 1}, "one interval, not daily and realtime"),
        ({"daily": 0}, "Give 1 to 6 days."),
        ({"monthly": {"every": 13, "days": [1]}}, "Give 1 to 12 months."),
        ({"monthly": {"days": [31]}}, "Give 1 to 28, or last."),
        ({"weekly": ["mo"]}, "mon, tue, wed"),
        ({"daily": 1, "hourly": 1}, "one interval, not hourly and daily"),
        ({"timezone": "europe/berlim"}, "Did you mean `Europe/Berlin`?"),
        ({"start": "01.02.2027"}, "Give a time as 2027-02-01 06:00, or now."),
    ],
)
def test_a_value_out_of_range_is_refused_with_the_range(project, schedule, words):
    project.task(schedule=schedule)
    with pytest.raises(NexusError) as raised:
        project.resolved()
    assert words in str(raised.value) and raised.value.place.startswith("tasks/main_task.yaml:")


@given(STARTS, ZONES, INTERVALS, st.floats(0.05, 0.9))
def test_a_backfill_before_the_start_has_the_runs_of_an_earlier_start(start, zone, interval, share):
    expected = by_rrule(start, zone, interval)
    later = expected[max(1, int(share * len(expected)))]
    schedule = Schedule(start=later.isoformat(), timezone=zone, **interval)
    assume("hourly" in interval or schedule.local(later).time() == start.time())
    timetable, runs = NexusCalendarTimetable(schedule), [None]
    restriction = TimeRestriction(expected[1], expected[-2], catchup=True)
    while run := timetable.next_dagrun_info_v2(last_dagrun_info=runs[-1], restriction=restriction):
        runs.append(run)
    assert [tuple(run.data_interval) for run in runs[1:]] == list(pairwise(expected[1:]))


@pytest.mark.parametrize(
    ("minutes", "gaps"), [(0, [0, 0, 1, 2, 4, 8, 16, 32, 60, 60]), (20, [20, 20, 40, 60, 60, 60, 60, 60, 60, 60])]
)
def test_a_real_time_gap_doubles_from_the_second_failure_up_to_an_hour(minutes, gaps):
    assert [real_time_gap(Schedule(realtime=minutes), failures).seconds / 60 for failures in range(10)] == gaps


def test_a_real_time_task_waits_for_its_start(project):
    project.task(schedule={"start": "2099-01-01 06:00", "timezone": "Asia/Tokyo", "realtime": 5})
    assert project.nexus("schedule", "main_task").stdout == "2099-01-01T06:00:00+09:00\n"
    timetable = NexusRealTimeTimetable(project.resolved().task.schedule)
    first = timetable.next_dagrun_info_v2(last_dagrun_info=None, restriction=TimeRestriction(None, None, False))
    assert (first.run_after, timetable.summary) == (
        datetime(2098, 12, 31, 21, tzinfo=UTC),
        "Real time, 5 min after each run",
    )
