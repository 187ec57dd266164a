"""Blends the online forecast with the stack's, gives it an interval, and scores it when its time comes."""

import numpy as np

from smc_stream.features import forecast_inputs as x
from smc_stream.features.forecast_inputs import DAYS, EXPECTED, NO_RAIN, Outcome
from smc_stream.kernels import Row, Rows, kernel
from smc_stream.models.forecaster import KEEP_EVERY, KEPT, activity
from smc_stream.models.intervals import COVERAGE, recalibrate
from smc_stream.pipeline.issuing import SLOT
from smc_stream.records import Floats
from smc_stream.times import DAY

_PENDING = 4 * DAYS + 1
_SCORE_MEMORY = 360.0  # forecasts: three months
_BLEND_MEMORY = 120.0  # kept forecasts
_WIDEST_BELOW = np.log(4)  # a run of misses is reported days late, and would widen the interval long after
_POINT, _LOW, _HIGH = range(3)
_ERROR, _NO_CHANGE_ERROR, _COVERED, _SCORED = range(4)
_ONLINE, _STACK = range(2)

# An example is a forecast's inputs and online changes, then for each day its true change and its Outcome.
EXAMPLE_INPUTS = len(x.NAMES) + 2 * DAYS

STATE = [
    ("pending_at", "i8", _PENDING),
    ("pending_level", "f4", _PENDING),
    ("pending", "f4", (_PENDING, 3, DAYS)),  # the expected scenario as published
    ("scores", "f8", (DAYS, 4)),
    ("scores_day", "i8"),
    ("trial_at", "i8", KEPT),
    ("trial_count", "i8"),
    ("trial_inputs", "f4", (KEPT, EXAMPLE_INPUTS)),
    ("trial_stack", "f4", (KEPT, 2, DAYS)),
    ("trial_no_rain", "f4", (KEPT, 2, DAYS)),  # the published interval
    ("trial_targets", "f4", (KEPT, 2, DAYS)),
    ("blend_errors", "f8", (2, DAYS, 2)),
    ("log_factors", "f8", (2, DAYS, 2)),  # of the interval's lower and upper reach
    ("calibrated", "f8", (2, DAYS)),
]
SKILL = np.dtype([("issue", "i8"), ("scores", "f8", (DAYS, 4))])
EXAMPLE = np.dtype(
    [("issue", "i8"), ("time", "i8"), ("inputs", "f4", EXAMPLE_INPUTS), ("targets", "f4", (2, DAYS))]
)


def example_inputs(issues: Rows) -> Floats:
    """What a stack is given, rounded as the examples that it was trained on were."""
    return np.hstack([issues["inputs"], issues["online"].reshape(len(issues), -1)]).astype("f4").astype(float)


@kernel
def _calibrate(state: Row, scenario: int, day: int, below: bool, above: bool) -> None:
    """Nearby horizons share the lesson, so that one with few outcomes does not go its own way."""
    seen = 4 + state.calibrated[scenario, day]
    for other, factors in enumerate(state.log_factors[scenario]):
        for side, missed in enumerate((below, above)):
            factors[side] = recalibrate(
                factors[side], missed, seen, (1 - COVERAGE) / 2, 0.12, 0.45 * 0.6 ** abs(other - day)
            )
        factors[0] = min(factors[0], _WIDEST_BELOW)
    state.calibrated[scenario, day] += 1


@kernel
def _score(state: Row, issue: Row, day: int) -> None:
    issued, level, outcome = issue.time - (day + 1) * DAY, issue.inputs[x.LEVEL], issue.since[day]
    k = issued // SLOT % _PENDING
    if state.pending_at[k] != issued or outcome == Outcome.IRRIGATED:  # neither scenario allowed for that
        return
    point, low, high = (
        state.pending[k, _POINT, day],
        state.pending[k, _LOW, day],
        state.pending[k, _HIGH, day],
    )
    _calibrate(state, EXPECTED, day, level < low, level > high)
    scores = state.scores[day]
    scores[_SCORED] += 1
    share = 1 / min(scores[_SCORED], _SCORE_MEMORY)
    scores[_ERROR] += share * (abs(level - point) - scores[_ERROR])
    scores[_NO_CHANGE_ERROR] += share * (
        abs(np.float32(level) - state.pending_level[k]) - scores[_NO_CHANGE_ERROR]
    )
    scores[_COVERED] += share * ((low <= level <= high) - scores[_COVERED])

    for k in range(KEPT):
        if state.trial_at[k] != issued or outcome > Outcome.RAINED:
            continue
        change = level - state.trial_inputs[k, x.LEVEL]
        state.trial_targets[k, 0, day], state.trial_targets[k, 1, day] = change, outcome
        if outcome == Outcome.DRY:
            bounds = state.trial_no_rain[k]
            _calibrate(state, NO_RAIN, day, level < bounds[0, day], level > bounds[1, day])
        for scenario in range(NO_RAIN if outcome == Outcome.DRY else EXPECTED, 2):
            stack, errors = state.trial_stack[k, scenario, day], state.blend_errors[scenario, day]
            if not np.isnan(stack):
                online = state.trial_inputs[k, len(x.NAMES) + scenario * DAYS + day]
                errors[_ONLINE] += abs(change - online) - errors[_ONLINE] / _BLEND_MEMORY
                errors[_STACK] += abs(change - stack) - errors[_STACK] / _BLEND_MEMORY


@kernel
def _stack_share(errors: Floats) -> float:
    """A stack is promoted only if it won, so it starts ahead; a tenth more error costs it most of that."""
    return float(1 / (1 + 0.4 * ((errors[_STACK] + 1) / (errors[_ONLINE] + 1)) ** 12))


@kernel
def _publish(state: Row, issue: Row) -> None:
    inputs, level, most = issue.inputs, issue.inputs[x.LEVEL], issue.most
    for day in range(DAYS):
        for scenario in range(2):
            change, stack = issue.online[scenario, day], issue.stack[scenario, day]
            if not np.isnan(stack):
                change += _stack_share(state.blend_errors[scenario, day]) * (stack - change)
            issue.moisture[scenario, day] = min(max(level + change, 0.0), most)
        dry = issue.moisture[NO_RAIN, day] = min(issue.moisture[NO_RAIN, day], issue.moisture[EXPECTED, day])
        for scenario in range(2):
            point, factors = issue.moisture[scenario, day], state.log_factors[scenario, day]
            down = up = activity(inputs) * np.sqrt(day + 1) + 0.3 * abs(dry - level) + 0.6 * (point - dry)
            if scenario == EXPECTED and np.isnan(inputs[x.OUTLOOK_MM + day]):  # rain may come unannounced
                up += (day + 1) / DAYS * (1 + 0.4 * max(inputs[x.ROOM], 0.0))
            issue.low[scenario, day] = max(point - down * np.exp(factors[0]), 0.0)
            issue.high[scenario, day] = min(point + up * np.exp(factors[1]), most)
        issue.low[NO_RAIN, day] = min(issue.low[NO_RAIN, day], issue.low[EXPECTED, day])
        issue.high[NO_RAIN, day] = min(issue.high[NO_RAIN, day], issue.high[EXPECTED, day])

    k = issue.time // SLOT % _PENDING
    state.pending_at[k], state.pending_level[k] = issue.time, level
    for day in range(DAYS):
        state.pending[k, _POINT, day] = issue.moisture[EXPECTED, day]
        state.pending[k, _LOW, day], state.pending[k, _HIGH, day] = (
            issue.low[EXPECTED, day],
            issue.high[EXPECTED, day],
        )


@kernel
def _keep_trial(state: Row, issue: Row, k: int) -> None:
    state.trial_at[k] = issue.time
    state.trial_count += 1
    for j in range(len(x.NAMES)):
        state.trial_inputs[k, j] = issue.inputs[j]
    for day in range(DAYS):
        state.trial_no_rain[k, 0, day], state.trial_no_rain[k, 1, day] = (
            issue.low[NO_RAIN, day],
            issue.high[NO_RAIN, day],
        )
        for scenario in range(2):
            state.trial_inputs[k, len(x.NAMES) + scenario * DAYS + day] = issue.online[scenario, day]
            state.trial_stack[k, scenario, day] = issue.stack[scenario, day]
            state.trial_targets[k, scenario, day] = np.nan


@kernel
def publish(states: Rows, issues: Rows, skills: Rows, examples: Rows) -> tuple[int, int]:
    """Set what each issue publishes, and return how many `skills` and `examples` were written."""
    skill_count = example_count = 0
    for i, issue in enumerate(issues):
        state = states[issue.forecaster]
        for day in range(DAYS):
            _score(state, issue, day)
        if issue.time // DAY > state.scores_day and state.scores[0, _SCORED]:
            state.scores_day, skills[skill_count].issue = issue.time // DAY, i
            for day in range(DAYS):
                for j in range(4):
                    skills[skill_count].scores[day, j] = state.scores[day, j]
            skill_count += 1
        _publish(state, issue)

        if issue.time - state.trial_at[(state.trial_count - 1) % KEPT] >= KEEP_EVERY:
            k = state.trial_count % KEPT
            if state.trial_at[k]:  # the oldest trial has had all its outcomes
                example = examples[example_count]
                example.issue, example.time = i, state.trial_at[k]
                for j in range(EXAMPLE_INPUTS):
                    example.inputs[j] = state.trial_inputs[k, j]
                for day in range(DAYS):
                    for j in range(2):
                        example.targets[j, day] = state.trial_targets[k, j, day]
                example_count += 1
            _keep_trial(state, issue, k)
    return skill_count, example_count
